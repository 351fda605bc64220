// Finds the class names in the zip archive that many TFLite files end with.
#pragma once

#include <optional>
#include <span>
#include <string>

namespace linnet::tflite {

// The archive's first file with "label" in its name, or else its first text file that is no vocabulary. A
// model runs without labels, so an archive that is missing or damaged gives none, and no error.
std::optional<std::string> appended_labels(std::span<const std::byte> file);

}  // namespace linnet::tflite
