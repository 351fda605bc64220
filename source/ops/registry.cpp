#include <algorithm>

#include "ops/families.h"

namespace linnet {
namespace {

constexpr std::span<const OpDef> (*kFamilies[])() = {
    // clang-format off
    ops::algebra_ops,
    ops::assembly_ops,
    ops::attention_ops,
    ops::block_ops,
    ops::control_ops,
    ops::convolution_ops,
    ops::elementwise_ops,
    ops::fourier_ops,
    ops::indexing_ops,
    ops::matmul_ops,
    ops::normalization_ops,
    ops::piece_ops,
    ops::pool_ops,
    ops::random_ops,
    ops::recurrent_ops,
    ops::reduction_ops,
    ops::resize_ops,
    ops::sampling_ops,
    ops::selection_ops,
    ops::suppression_ops,
    ops::tree_ops,
    ops::view_ops,
    // clang-format on
};

using OpList = std::vector<const OpDef*>;

OpList::const_iterator place_of(const OpList& sorted, std::string_view name) {
  return std::ranges::lower_bound(sorted, name, {}, &OpDef::name);
}

const OpList& sorted_ops() {
  static const OpList sorted = [] {
    OpList list;
    for (const auto family : kFamilies) {
      for (const OpDef& op : family()) list.insert(place_of(list, op.name), &op);
    }
    return list;
  }();
  return sorted;
}

}  // namespace

const OpDef* find_op(std::string_view name) {
  const OpList& sorted = sorted_ops();
  const auto place = place_of(sorted, name);
  return place != sorted.end() && (*place)->name == name ? *place : nullptr;
}

std::vector<const OpDef*> all_ops() { return sorted_ops(); }

}  // namespace linnet
