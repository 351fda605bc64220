// Turns Linnet's results into exceptions, which nanobind raises in Python as linnet.Error.
#pragma once

#include <linnet/result.h>

#include <stdexcept>
#include <type_traits>
#include <utility>

namespace linnet::python {

class Failure : public std::runtime_error {
 public:
  Failure(ErrorCode kind, const std::string& text) : std::runtime_error(text), code(kind) {}

  ErrorCode code;
};

template <typename T>
T checked(Result<T>&& result) {
  if (!result) throw Failure(result.error().code(), result.error().message());
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

}  // namespace linnet::python
