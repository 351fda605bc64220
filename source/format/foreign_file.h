// Recognises what people pass by mistake in place of a model, so that the error can say what to do.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

namespace linnet {

// What the file is and what to do about it, if it is of a kind that is known not to be a model.
std::optional<std::string_view> describe_foreign_file(std::span<const std::byte> bytes);

}  // namespace linnet
