// A session that Python's threads may share: they take turns.
#pragma once

#include <linnet/session.h>

#include "python/turns.h"

namespace linnet::python {

// Whatever takes a turn needs the interpreter's lock, and releases it meanwhile.
class SharedSession {
 public:
  SharedSession(const Model& model, SessionOptions options);

  Outputs run(std::span<const Input> inputs, std::string_view signature);
  void reset_state();
  void cancel() { session_.cancel(); }
  const Session& description() const { return session_; }

 private:
  Turns turns_{"session"};
  Session session_;
};

}  // namespace linnet::python
