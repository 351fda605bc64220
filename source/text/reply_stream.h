// Turns the bytes of a reply's tokens into pieces of text that are safe to show.
//
// It holds back a character that has only begun, and text that may turn out to start a stop text.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace linnet::text {

class ReplyStream {
 public:
  // It borrows the stop texts, none of which may be empty.
  explicit ReplyStream(std::span<const std::string> stops) : stops_(stops) {}

  // Each returns the text that has become safe, which is valid until the next call.
  std::string_view add(std::string_view bytes) { return advance(bytes, true); }
  std::string_view finish() { return advance({}, false); }

  bool has_stopped() const { return has_stopped_; }
  // All that was returned.
  std::string take_text() &&;

 private:
  std::string_view advance(std::string_view bytes, bool more_follow);

  std::span<const std::string> stops_;
  std::string unfinished_;
  std::string text_;
  size_t returned_ = 0;
  bool has_stopped_ = false;
};

}  // namespace linnet::text
