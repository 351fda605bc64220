#include "python/shared_session.h"

#include <optional>

#include "base/status.h"
#include "python/checked.h"

namespace linnet::python {

SharedSession::SharedSession(const Model& model, SessionOptions options)
    : session_(checked(Session::create(model, turns_.interruptible(std::move(options))))) {}

Outputs SharedSession::run(std::span<const Input> inputs, std::string_view signature) {
  std::optional<Outputs> outputs;
  checked(turns_.take([&]() -> Status {
    LINNET_ASSIGN(outputs, session_.run(inputs, signature));
    return {};
  }));
  return *std::move(outputs);
}

void SharedSession::reset_state() {
  checked(turns_.take([&] {
    session_.reset_state();
    return Status();
  }));
}

}  // namespace linnet::python
