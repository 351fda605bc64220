#include "text/reply_stream.h"

#include <algorithm>

#include "text/unicode.h"

namespace linnet::text {

std::string_view ReplyStream::advance(std::string_view bytes, bool more_follow) {
  if (has_stopped_) return {};
  unfinished_ += bytes;
  unfinished_.erase(0, append_repaired(text_, unfinished_, more_follow));

  const std::string_view held = std::string_view(text_).substr(returned_);
  size_t safe = held.size();
  for (const std::string& stop : stops_) safe = std::min(safe, find_text(held, stop));
  has_stopped_ = safe < held.size();
  if (more_follow && !has_stopped_) {
    const auto may_start_at = [&](size_t at) {
      return std::ranges::any_of(stops_,
                                 [&](const std::string& stop) { return stop.starts_with(held.substr(at)); });
    };
    for (safe = 0; safe < held.size() && !may_start_at(safe);) safe += character_at(held, safe).size;
  }
  returned_ += safe;
  return held.substr(0, safe);
}

std::string ReplyStream::take_text() && {
  text_.resize(returned_);
  return std::move(text_);
}

}  // namespace linnet::text
