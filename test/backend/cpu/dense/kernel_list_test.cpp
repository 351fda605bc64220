// Every product kernel in the list is reached, and plans follow the machine that they are given.
#include <gmock/gmock.h>

#include <map>

#include "backend/cpu/compiler.h"
#include "backend/cpu/dense/network.h"
#include "backend/cpu/kernels/list.h"
#include "backend/cpu/kernels/product.h"
#include "base/block_types.h"

namespace linnet::test {
namespace {

using cpu::Number;

ElementType stored_as(Number number) {
  if (number == Number::kByte) return {DataType::kInt8, 0.005f};
  if (number == Number::kNibble) return {DataType::kInt4, 0.05f};
  if (number == Number::kFiveBits) return kQ5_0;
  if (number == Number::kSixBits) return kQ6_K;
  if (number == Number::kBFloat16) return DataType::kBFloat16;
  return number == Number::kFloat16 ? DataType::kFloat16 : DataType::kFloat32;
}

TEST(KernelList, EachProductKernelServesItsOwnLayers) {
  int reached = 0;
  for (const auto& [kernel, needs] : cpu::listed<cpu::ProductKernel>()) {
    cpu::Machine machine = cpu::Machine::current();
    if (!machine.has(needs) || !cpu::Machine::request(needs)) continue;
    // An instruction set needs those that it builds on.
    machine.features &= needs == 0 ? 0 : needs | cpu::kAvx2 | cpu::kDotProduct;
    const bool half = kernel->input == Number::kFloat16;
    if (half) machine.features |= cpu::kHalfArithmetic;
    const int64_t rows = std::clamp<int64_t>(21, kernel->least_rows, kernel->most_rows);
    const ElementType weights = stored_as(kernel->weights);
    const int64_t depth = is_block_type(weights.data) ? 256 : 150;
    const int64_t columns = kernel->weights == Number::kFewFilters ? 2 : 131 + kernel->least_channels;
    const int64_t block = is_block_type(weights.data) ? block_type(weights.data).block_length : 16;
    CommandList list;
    const ElementType input = kernel->input == Number::kByte ? stored_as(Number::kByte) : DataType::kFloat32;
    list.add(MatMul{.input_block = kernel->input == Number::kRoundedByte ? block : 0},
             {list.add_buffer(Buffer::Kind::kInput, input, {rows, depth}),
              seeded_weights(list, weights, {columns, depth}).permuted({1, 0}),
              {},
              {},
              {}},
             {list.add_buffer(Buffer::Kind::kOutput, DataType::kFloat32, {rows, columns})});
    const Target target{cpu::backend_for(machine), {}, 1, half ? Precision::kFloat16 : Precision::kFloat32};
    EXPECT_THAT(execute(list, seeded_inputs(list), target)->kernels, ::testing::Contains(kernel->name))
        << needs;
    EXPECT_TRUE(matches_reference(list, target, {1e-5, half ? 0.1 : 5e-5}))
        << kernel->name << " with " << needs;
    ++reached;
  }
  EXPECT_GT(reached, 0);
}

TEST(KernelList, AllBuildsOfAKernelSuitTheSameLayers) {
  std::map<std::string_view, std::array<int64_t, 4>> limits;
  for (const auto& [kernel, needs] : cpu::listed<cpu::ProductKernel>()) {
    const std::array own{kernel->least_rows, kernel->most_rows, kernel->least_depth, kernel->least_channels};
    EXPECT_EQ(limits.try_emplace(kernel->name, own).first->second, own) << kernel->name << " with " << needs;
  }
}

TEST(Machine, SlowMemoryChoosesSmallerWinogradTiles) {
  Network net(0);
  net.expose(net.conv(net.input({1, 8, 8, 96}), 96, {same(3), same(3)}));
  for (const auto& [bytes_per_cycle, kernel] : {std::pair{64, "winograd 4x4"}, {1, "direct"}}) {
    const Target target{cpu::backend_for({.memory_bytes_per_cycle = bytes_per_cycle})};
    EXPECT_THAT(execute(net.list, seeded_inputs(net.list), target)->kernels, ::testing::ElementsAre(kernel));
  }
}

// With small caches and cheap threads, even these layers are cut into many blocks, strips and slices.
TEST(Machine, AnyCachesGiveTheRightResults) {
  for (const int64_t level1 : {1 << 10, 16 << 10, 64 << 10}) {
    Network net(0);
    const View wide = net.depthwise(net.conv(net.input({1, 23, 19, 24}), 144), {same(3), same(3)});
    const View deep = net.conv(net.conv(wide, 130), 40, {same(3, 2), same(3, 2)});
    net.expose(net.conv(deep, 24, {same(3), same(3)}));
    cpu::Machine phone = cpu::Machine::current();
    phone.level1_bytes = level1;
    phone.level2_bytes = 4 * level1;
    phone.least_task_cycles = 100;
    EXPECT_TRUE(matches_reference(net.list, {cpu::backend_for(phone), {}, 3}, {5e-5, 5e-5})) << level1;
  }
}

}  // namespace
}  // namespace linnet::test
