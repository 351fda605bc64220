// How Linnet reports failure: a Result holds either a value or an Error.
//
// Both are plain values that own what they hold, and are as thread-safe as a std::string.
#pragma once

#include <linnet/export.h>

#include <optional>
#include <string>
#include <type_traits>
#include <utility>

namespace linnet {

// The kind of a failure. Later releases may add kinds.
enum class ErrorCode {
  kInvalidArgument = 1,  // A call or option is wrong, in a way that no code below describes.
  kInvalidModel = 2,     // The model is damaged, foreign or inconsistent.
  kOperandCount = 3,     // An operator or a run has too many or too few tensors.
  kType = 4,             // A tensor has the wrong element type or quantization.
  kShape = 5,            // A tensor has the wrong rank or size.
  kAttribute = 6,        // An operator's attribute is missing, unknown or out of range.
  kIndex = 7,            // An index in a tensor's data is out of range.
  kUnsupported = 8,      // The model is valid, but needs something that Linnet or a backend lacks.
  kOutOfMemory = 9,      // The system refused memory, or the session's limit would be passed.
  kIo = 10,              // A file could not be read or written.
  kDevice = 11,          // A driver or device is missing or failed.
  kCancelled = 12,       // Session::cancel stopped the run.
  kContextFull = 13,     // A language model has no room for more tokens.
};

template <typename T>
class Result;

class LINNET_API Error {
 public:
  Error(ErrorCode code, std::string message);
  Error(const Error& other);
  Error(Error&& other) noexcept : details_(std::exchange(other.details_, nullptr)) {}
  Error& operator=(Error other) noexcept {
    std::swap(details_, other.details_);
    return *this;
  }
  ~Error() {
    if (details_ != nullptr) release();
  }

  ErrorCode code() const;
  // Says where, what and, when it can, what to do. Names from a model are quoted and escaped.
  const std::string& message() const;

 private:
  template <typename T>
  friend class Result;
  struct Details;

  Error() = default;
  void release();

  Details* details_ = nullptr;
};

// Test a Result before use: only a true one has a value, and only a false one has an error.
template <typename T>
class [[nodiscard]] Result {
 public:
  template <typename U = T>
    requires(std::is_convertible_v<U, T>)
  Result(U&& value) : value_(std::in_place, std::forward<U>(value)) {}
  Result(Error error) : error_(std::move(error)) {}

  explicit operator bool() const { return value_.has_value(); }

  T& operator*() & { return *value_; }
  const T& operator*() const& { return *value_; }
  T&& operator*() && { return *std::move(value_); }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }

  const Error& error() const& { return error_; }
  Error&& error() && { return std::move(error_); }

 private:
  std::optional<T> value_;
  Error error_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : error_(std::move(error)) {}

  explicit operator bool() const { return error_.details_ == nullptr; }

  const Error& error() const& { return error_; }
  Error&& error() && { return std::move(error_); }

 private:
  Error error_;
};

// Success, or an error.
using Status = Result<void>;

}  // namespace linnet
