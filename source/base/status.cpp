#include "base/status.h"

namespace linnet {

struct Error::Details {
  ErrorCode code;
  std::string message;
};

Error::Error(ErrorCode code, std::string message) : details_(new Details{code, std::move(message)}) {}

Error::Error(const Error& other) : details_(other.details_ ? new Details(*other.details_) : nullptr) {}

void Error::release() { delete details_; }

ErrorCode Error::code() const { return details_->code; }

const std::string& Error::message() const { return details_->message; }

Error make_error(ErrorCode code, const char* pattern, std::initializer_list<MessageArgument> arguments) {
  return {code, fill_pattern(pattern, arguments)};
}

Error at(std::string_view place, const Error& error) {
  return place.empty() ? error : fail(error.code(), "{}: {}", place, error.message());
}

}  // namespace linnet
