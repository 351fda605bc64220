// What the C functions of linnet::text share.
#pragma once

#include <linnet/c_text.h>
#include <linnet/text.h>

#include "c_api/bridge.h"

struct linnet_tokenizer {
  linnet::text::Tokenizer tokenizer;
};

namespace linnet::c_api {

Result<std::vector<text::Message>> from_c(const linnet_message* messages, size_t count);

// Gives the caller a new handle, or returns the error.
template <typename Handle, typename T>
Status hand_over_new(Result<T> result, Handle** handle) {
  LINNET_ASSIGN(T value, std::move(result));
  *handle = new Handle{std::move(value)};
  return {};
}

}  // namespace linnet::c_api
