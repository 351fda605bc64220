// A camera stores a photo as its sensor lay, and says in the Exif data which way is up.
#pragma once

#include <cstddef>
#include <span>

namespace linnet::cli {

// The clockwise quarter turns that set a JPEG file upright; 0 if it does not say. Mirroring is ignored.
int exif_quarter_turns(std::span<const std::byte> file);

}  // namespace linnet::cli
