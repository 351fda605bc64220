// The sizes of each operator's result.
#include <algorithm>
#include <numeric>

#include "convert/symbolic/site.h"
#include "geometry/opcode.h"

namespace linnet::symbolic {
namespace {

std::optional<Axes> axes_input(const Site& site, size_t index, size_t rank) {
  return resolved(site.shapes.numbers(operand(site.node, index)), rank);
}

std::optional<int64_t> axis_attribute(const Site& site, size_t rank) {
  const std::optional<Axes> axes = resolved(Axes{site.node.attributes.get_int("axis")}, rank);
  return axes ? std::optional(axes->front()) : std::nullopt;
}

Sizes without(const Sizes& sizes, const Axes& axes) {
  Sizes kept;
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    if (std::ranges::count(axes, axis) == 0) kept.push_back(sizes[axis]);
  }
  return kept;
}

Sizes broadcast(const Site& site, Sizes a, Sizes b) {
  if (a.size() < b.size()) std::swap(a, b);
  for (size_t i = 0; i < b.size(); ++i) {
    Size& size = a[a.size() - b.size() + i];
    if (size == b[i] || b[i] == 1 || (size.number() && size != 1)) continue;
    size = size == 1 || b[i].number()
               ? b[i]
               : site.shapes.new_symbol(std::max(site.shapes.typical(size), site.shapes.typical(b[i])));
  }
  return a;
}

Inferred elementwise(const Site& site, Sizes x) {
  for (size_t index = 1; index < site.node.inputs.size(); ++index) {
    const Inferred other = site.has_input(index) ? site.input(index) : Sizes();
    if (!other) return std::nullopt;
    x = broadcast(site, std::move(x), *other);
  }
  return x;
}

Inferred same_sizes(const Site& /*site*/, Sizes x) { return x; }

Inferred same_rank(const Site& site, Sizes x) {
  for (Size& size : x) size = site.shapes.new_symbol();
  return x;
}

Inferred broadcast_to(const Site& site, Sizes x) {
  const std::optional<Elements> list = site.list(1);
  if (!list) return std::nullopt;
  Sizes wanted;
  for (const std::optional<Size>& size : *list) wanted.push_back(site.or_unknown(size));
  return broadcast(site, std::move(x), std::move(wanted));
}

Inferred tile(const Site& site, Sizes x) {
  const std::optional<Elements> repeats = site.list(1);
  if (!repeats || repeats->size() != x.size()) return site.unknown(x.size());
  for (size_t axis = 0; axis < x.size(); ++axis)
    x[axis] = site.or_unknown((*repeats)[axis] ? x[axis].times(*(*repeats)[axis]) : std::nullopt);
  return x;
}

Inferred unsqueeze(const Site& site, Sizes x) {
  const std::optional<Elements> listed = site.list(1);
  if (!listed) return std::nullopt;
  std::optional<Axes> axes = axes_input(site, 1, x.size() + listed->size());
  if (!axes) return site.unknown(x.size() + listed->size());
  std::ranges::sort(*axes);
  for (const int64_t axis : *axes) x.insert(x.begin() + axis, 1);
  return x;
}

Inferred squeeze(const Site& site, Sizes x) {
  if (!site.has_input(1)) {
    if (!std::ranges::all_of(x, [](const Size& size) { return size.number().has_value(); }))
      return std::nullopt;
    std::erase(x, 1);
    return x;
  }
  const std::optional<Elements> listed = site.list(1);
  if (!listed || listed->empty() || listed->size() > x.size()) return std::nullopt;
  const std::optional<Axes> axes = axes_input(site, 1, x.size());
  if (axes) return without(x, *axes);
  // Axes that are not known may name one axis twice.
  return listed->size() == 1 ? Inferred(site.unknown(x.size() - 1)) : std::nullopt;
}

Inferred reduce(const Site& site, Sizes x) {
  Axes all(x.size());
  std::iota(all.begin(), all.end(), 0);
  std::optional<Axes> axes = site.has_input(1) ? axes_input(site, 1, x.size()) : all;
  if (axes && axes->empty() && site.node.attributes.get_bool("empty_means_all")) axes = all;
  if (!site.node.attributes.get_bool("keep_axes")) return axes ? Inferred(without(x, *axes)) : std::nullopt;
  if (!axes) return site.unknown(x.size());
  for (const int64_t axis : *axes) x[axis] = 1;
  return x;
}

Inferred slice(const Site& site, Sizes x) {
  const std::optional<Elements> starts = site.list(1);
  if (!starts) return site.unknown(x.size());
  Axes leading(starts->size());
  std::iota(leading.begin(), leading.end(), 0);
  const std::optional<Axes> axes =
      site.has_input(3) ? axes_input(site, 3, x.size()) : resolved(leading, x.size());
  if (!axes) return site.unknown(x.size());
  const auto bounds = [&](size_t index) {
    return site.shapes.numbers(operand(site.node, index)).value_or(Axes());
  };
  const Axes first = bounds(1);
  const Axes last = bounds(2);
  const bool is_plain = first.size() == axes->size() && last.size() == axes->size() &&
                        (!site.has_input(4) || bounds(4) == Axes(axes->size(), 1));
  for (size_t i = 0; i < axes->size(); ++i) {
    Size& size = x[(*axes)[i]];
    size = is_plain && size.number() ? kept_range(first[i], last[i], *size.number()).second
                                     : site.shapes.new_symbol();
  }
  return x;
}

Inferred split(const Site& site, Sizes x) {
  const std::optional<int64_t> axis = axis_attribute(site, x.size());
  if (!axis) return std::nullopt;
  const Elements sizes = site.list(1).value_or(Elements());
  x[*axis] = site.or_unknown(!site.has_input(1)           ? x[*axis].over(std::ssize(site.node.outputs))
                             : site.output < sizes.size() ? sizes[site.output]
                                                          : std::nullopt);
  return x;
}

Inferred gather(const Site& site, Sizes x) {
  const std::optional<int64_t> axis = axis_attribute(site, x.size());
  const Inferred indices = site.input(1);
  const int64_t batch_axes = site.node.attributes.get_int("batch_axes");
  if (!axis || !indices || batch_axes < 0 || batch_axes > std::ssize(*indices)) return std::nullopt;
  x.insert(x.erase(x.begin() + *axis), indices->begin() + batch_axes, indices->end());
  return x;
}

Inferred gather_nd(const Site& site, Sizes x) {
  Inferred indices = site.input(1);
  if (!indices || indices->empty() || site.node.attributes.get_int("batch_axes") != 0) return std::nullopt;
  const int64_t depth = indices->back().number().value_or(kMaxRank + 1);
  if (depth > std::ssize(x)) return std::nullopt;
  indices->pop_back();
  indices->insert(indices->end(), x.begin() + depth, x.end());
  return indices;
}

Inferred matmul(const Site& site, Sizes a) {
  Inferred b = site.input(1);
  if (!b || a.size() < 2 || b->size() < 2) return std::nullopt;
  const Size rows = a.end()[site.node.attributes.get_bool("transpose_a") ? -1 : -2];
  const Size columns = b->end()[site.node.attributes.get_bool("transpose_b") ? -2 : -1];
  Sizes sizes = broadcast(site, {a.begin(), a.end() - 2}, {b->begin(), b->end() - 2});
  sizes.insert(sizes.end(), {rows, columns});
  return sizes;
}

Inferred attention(const Site& site, Sizes query) {
  constexpr size_t kValue = 2;
  size_t rank = query.size();
  for (size_t index = 1; index < site.node.inputs.size(); ++index) {
    if (!site.has_input(index)) continue;
    if (!site.input(index)) return std::nullopt;
    // The inputs that follow the mask have only batch axes.
    rank = std::max(rank, site.input(index)->size() + (index > kValue + 1 ? 2 : 0));
  }
  const Inferred value = site.input(kValue);
  if (!value || value->size() < 2 || query.size() < 2) return std::nullopt;
  Sizes sizes = site.unknown(rank);
  for (int64_t back = 1; back <= std::ssize(query); ++back) {
    if (query.end()[-back].number() > 1) sizes.end()[-back] = query.end()[-back];
  }
  sizes.back() = value->back();
  return sizes;
}

// The rules above need the sizes of the first input. Those below can tell a rank without them.

Inferred shape(const Site& site) {
  const Inferred x = site.input(0);
  if (!x) return site.unknown(1);
  const Attributes& attributes = site.node.attributes;
  return Sizes{
      kept_range(attributes.get_int("start"), attributes.get_int("end", kMaxRank), std::ssize(*x)).second};
}

Inferred reshape(const Site& site) {
  std::optional<Elements> list = site.list(1);
  if (!list) return std::nullopt;
  const Inferred x = site.input(0);
  Sizes sizes;
  const auto may_be_zero = [&](const std::optional<Size>& size) {
    return site.shapes.allows_for_zeros() && size && !size->number();
  };
  for (std::optional<Size> size : *list) {
    if (site.node.attributes.get_bool("copy_zeros")) {
      const std::optional<Size> own =
          x && sizes.size() < x->size() ? std::optional((*x)[sizes.size()]) : std::nullopt;
      if (size == 0) size = own;
      if (size != own && may_be_zero(size)) size.reset();
    }
    sizes.push_back(size == -1 ? 1 : site.or_unknown(size));
  }
  const auto rest = std::ranges::find(*list, std::optional<Size>(-1));
  if (rest == list->end()) return sizes;
  const std::optional<Size> count = x ? product_of(*x) : std::nullopt;
  const std::optional<Size> others = product_of(sizes);
  sizes[rest - list->begin()] =
      site.or_unknown(count && others && !may_be_zero(others) ? count->over(*others) : std::nullopt);
  return sizes;
}

Inferred transpose(const Site& site) {
  const Inferred x = site.input(0);
  if (!x) return site.list(1) ? Inferred(site.unknown(site.list(1)->size())) : std::nullopt;
  if (!site.has_input(1)) return Sizes(x->rbegin(), x->rend());
  const std::optional<Axes> order = axes_input(site, 1, x->size());
  if (!order || order->size() != x->size()) return site.unknown(x->size());
  Sizes sizes;
  for (const int64_t axis : *order) sizes.push_back((*x)[axis]);
  return sizes;
}

// A part that adds nothing may have any other sizes, so only those on which all parts agree are known.
Inferred concat(const Site& site) {
  std::vector<Sizes> parts;
  bool knows_all = true;
  for (size_t index = 0; index < site.node.inputs.size(); ++index) {
    const Inferred part = site.input(index);
    if (part && part != Sizes{0}) parts.push_back(*part);
    knows_all &= part.has_value();
  }
  if (parts.empty()) return std::nullopt;
  Sizes sizes = parts.front();
  const std::optional<int64_t> axis = axis_attribute(site, sizes.size());
  if (!axis) return std::nullopt;
  for (const Sizes& part : std::span(parts).subspan(1)) {
    if (part.size() != sizes.size()) return std::nullopt;
    for (int64_t i = 0; i < std::ssize(sizes); ++i) {
      if (i == *axis || sizes[i] != part[i])
        sizes[i] = i == *axis ? site.shapes.sum(sizes[i], part[i])
                              : site.shapes.new_symbol(site.shapes.typical(sizes[i]));
    }
  }
  if (knows_all) return sizes;
  // A list that may be empty says nothing of the rank of the others.
  return sizes.size() > 1 || sizes[0].number() ? Inferred(site.unknown(sizes.size())) : std::nullopt;
}

Inferred flatten(const Site& site) {
  const Inferred x = site.input(0);
  const int64_t rank = x ? std::ssize(*x) : 0;
  int64_t axis = site.node.attributes.get_int("axis");
  if (!x || axis < -rank || axis > rank) return site.unknown(2);
  if (axis < 0) axis += rank;
  return Sizes{site.or_unknown(product_of(std::span(*x).first(axis))),
               site.or_unknown(product_of(std::span(*x).subspan(axis)))};
}

// Only the rank, and only where the equation names each axis of the result.
Inferred einsum(const Site& site) {
  const std::string_view equation = site.node.attributes.get_string("equation");
  const size_t arrow = equation.find("->");
  if (arrow == std::string_view::npos || equation.find('.') != std::string_view::npos) return std::nullopt;
  const std::string_view result = equation.substr(arrow + 2);
  return site.unknown(std::min<size_t>(result.size() - std::ranges::count(result, ' '), kMaxRank + 1));
}

struct Rule {
  // Each has a space on both sides.
  std::string_view ops;
  Inferred (*infer)(const Site& site, Sizes first_input);
};

constexpr Rule kRules[] = {
    {" Cast ChannelAffine CumSum GroupNorm Identity LogSoftmax ScatterElements ScatterNd Softmax ",
     same_sizes},
    {" GatherElements TopK ", same_rank},
    {" Conv ConvTranspose ", convolution},
    {" AveragePool MaxPool ", pool},
    {" DepthToSpace SpaceToDepth ", space_and_depth},
    {" Pad ", pad},
    {" Resize ", resize},
    {" LayerNorm RmsNorm ", elementwise},
    {" ArgMax ArgMin ReduceMax ReduceMean ReduceMin ReduceProduct ReduceSum ", reduce},
    {" Attention ", attention},
    {" Broadcast ", broadcast_to},
    {" Gather ", gather},
    {" GatherNd ", gather_nd},
    {" MatMul ", matmul},
    {" Slice ", slice},
    {" Split ", split},
    {" Squeeze ", squeeze},
    {" Tile ", tile},
    {" Unsqueeze ", unsqueeze},
};

}  // namespace

std::optional<Sizes> infer_sizes(Shapes& shapes, const Node& node, size_t output) {
  const Site site{shapes, node, output};
  const std::string& op = node.op;
  if (op == "Shape") return shape(site);
  if (op == "Reshape") return reshape(site);
  if (op == "Transpose") return transpose(site);
  if (op == "Concat") return concat(site);
  if ((op == "Conv" || op == "ConvTranspose") && !site.input(0))
    return site.input(1) ? Inferred(site.unknown(site.input(1)->size())) : std::nullopt;
  if (op == "Einsum") return einsum(site);
  if (op == "Range") return site.unknown(1);
  if (op == "Flatten") return flatten(site);
  if (op.starts_with("Reduce") && !site.has_input(1) && !node.attributes.get_bool("keep_axes"))
    return Sizes();

  Inferred x = site.input(0);
  if (!x) return std::nullopt;
  if (opcode_named(op)) return elementwise(site, *std::move(x));
  const std::string word = " " + op + " ";
  for (const auto& [ops, infer] : kRules) {
    if (ops.find(word) != std::string_view::npos) return infer(site, *std::move(x));
  }
  return std::nullopt;
}

}  // namespace linnet::symbolic
