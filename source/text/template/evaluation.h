// What reading or rendering a template has cost so far, and whether it has failed.
//
// The first error is kept here rather than passed up, which would double the size of the code. After it, each
// function returns some harmless value, and each loop and recursion ends at its next step.
#pragma once

#include "base/status.h"
#include "text/value.h"

namespace linnet::text {

using Kind = Value::Kind;

class Evaluation {
 public:
  // A step is one operation, or kBytesPerStep bytes that are made or searched. So it limits memory too.
  static constexpr uint64_t kMostSteps = uint64_t{1} << 22;
  static constexpr uint64_t kBytesPerStep = 32;
  static constexpr uint64_t kHeaviestValue = uint64_t{1} << 26;

  bool ok() const { return static_cast<bool>(status_); }
  const Status& status() const { return status_; }

  // Returns an undefined value.
  template <typename... Arguments>
  Value fail(const char* pattern, const Arguments&... arguments) {
    return fail_as(ErrorCode::kInvalidModel, pattern, {arguments...});
  }
  [[gnu::cold]] Value fail_as(ErrorCode code, const char* pattern,
                              std::initializer_list<MessageArgument> arguments);
  Value unsupported(const char* what, std::string_view name);

  // Each returns ok().
  bool spend(uint64_t steps = 1);
  bool spend_bytes(uint64_t bytes) { return spend(bytes / kBytesPerStep + 1); }

  // Pays for a value that was just made, and checks its size and depth.
  Value made(Value value);

  // Of the template, for errors.
  int line = 1;

 private:
  Status status_;
  uint64_t steps_ = 0;
};

}  // namespace linnet::text
