// A borrowed callable: like std::function, but it never allocates and must not outlive its target.
#pragma once

#include <type_traits>
#include <utility>

namespace linnet {

template <typename Signature>
class FunctionRef;

template <typename Return, typename... Arguments>
class FunctionRef<Return(Arguments...)> {
 public:
  template <typename Callable>
    requires(std::is_invocable_r_v<Return, const Callable&, Arguments...>)
  FunctionRef(const Callable& callable)
      : target_(&callable), call_([](const void* target, Arguments... arguments) -> Return {
          return (*static_cast<const Callable*>(target))(std::forward<Arguments>(arguments)...);
        }) {}

  Return operator()(Arguments... arguments) const {
    return call_(target_, std::forward<Arguments>(arguments)...);
  }

 private:
  const void* target_;
  Return (*call_)(const void*, Arguments...);
};

}  // namespace linnet
