#include "text/template/evaluation.h"

namespace linnet::text {

Value Evaluation::fail_as(ErrorCode code, const char* pattern,
                          std::initializer_list<MessageArgument> arguments) {
  if (ok()) status_ = at(message("the chat template, line {}", line), make_error(code, pattern, arguments));
  return {};
}

Value Evaluation::unsupported(const char* what, std::string_view name) {
  return fail_as(ErrorCode::kUnsupported, "the {} {} is not supported", {what, Quoted{name}});
}

bool Evaluation::spend(uint64_t steps) {
  if (steps > kMostSteps - steps_) {
    fail_as(ErrorCode::kUnsupported, "it takes more than {} steps", {kMostSteps});
  } else {
    steps_ += steps;
  }
  return ok();
}

Value Evaluation::made(Value value) {
  if (value.depth() > kDeepestValue)
    return fail_as(ErrorCode::kUnsupported, "a value is nested more than {} deep", {kDeepestValue});
  if (value.weight() > kHeaviestValue)
    return fail_as(ErrorCode::kUnsupported, "a value has more than {} bytes", {kHeaviestValue});
  constexpr uint64_t kStepsPerValue = 2;
  spend(kStepsPerValue + value.keys().size() + value.items().size() + value.text().size() / kBytesPerStep);
  return value;
}

}  // namespace linnet::text
