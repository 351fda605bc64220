#include "base/digest.h"

#include <gtest/gtest.h>

#include <set>
#include <vector>

namespace linnet {
namespace {

TEST(Digest, DependsOnTheLengthAndOnEveryByte) {
  std::set<Digest> seen;
  for (const size_t size : {0, 1, 63, 64, 65, 128, 200, 1031}) {
    std::vector<std::byte> bytes(size);
    ASSERT_TRUE(seen.insert(digest_of(bytes)).second) << size;
    for (size_t i = 0; i < size; ++i) {
      bytes[i] = std::byte{0x80};
      ASSERT_TRUE(seen.insert(digest_of(bytes)).second) << "byte " << i << " of " << size;
      bytes[i] = {};
    }
  }
}

}  // namespace
}  // namespace linnet
