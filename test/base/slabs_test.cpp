#include "base/slabs.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace linnet {
namespace {

TEST(Slabs, BlocksShareASlabWhileItHasRoom) {
  Slabs slabs;
  const Slabs::Block first = *slabs.take(100, 1000);
  const Slabs::Block large = *slabs.take(5000, 900);
  const Slabs::Block second = *slabs.take(200, 0);
  EXPECT_NE(large.owner, first.owner);
  EXPECT_EQ(second.owner, first.owner);
  EXPECT_EQ(second.bytes.data(), first.bytes.data() + 2 * kAlignment);
}

TEST(Slabs, BlocksAreZeroedAlignedAndOutliveTheirSource) {
  std::vector<Slabs::Block> blocks;
  {
    Slabs slabs;
    for (const size_t bytes : {0, 1, 63, 64, 700, 65, 3000, 5, 999}) {
      const std::span<std::byte> block = blocks.emplace_back(*slabs.take(bytes, 1000)).bytes;
      ASSERT_EQ(block.size(), bytes);
      EXPECT_EQ(reinterpret_cast<uintptr_t>(block.data()) % kAlignment, 0);
      EXPECT_EQ(std::ranges::count(block, std::byte{}), bytes);
      std::ranges::fill(block, static_cast<std::byte>(blocks.size()));
    }
  }
  for (size_t i = 0; i < blocks.size(); ++i)
    EXPECT_EQ(std::ranges::count(blocks[i].bytes, static_cast<std::byte>(i + 1)), blocks[i].bytes.size());
}

}  // namespace
}  // namespace linnet
