// Fourier transforms, windows and the mel filter bank.
#include <numbers>

#include "convert/onnx/node_context.h"
#include "convert/onnx/operators.h"

namespace linnet::onnx {
namespace {

Term dft(NodeContext& node) {
  constexpr int kAxisInputOpset = 20;
  Term axis = node.optional_input(2);
  if (!axis) axis = node.integer(node.opset() < kAxisInputOpset ? node.get_int("axis", 1) : -2);
  return op("Dft", {node.input(0), node.optional_input(1), axis},
            {{"inverse", node.get_flag("inverse")}, {"one_sided", node.get_flag("onesided")}});
}

Term stft(NodeContext& node) {
  const Term given = node.wide_input(0);
  // PyTorch leaves out the last axis of a real signal.
  const Term signal = reshape(given, {sizes_of(given, 0, 2), product(sizes_of(given, 2))});
  const Term step = as_list(node.input(1));
  const Term window = node.optional_input(2);
  const Term length = node.optional_input(3) ? cast(node.input(3), DataType::kInt64)
                                             : size_of(window ? window : signal, window ? 0 : 1);
  // Frames are gathered in blocks of one step, which needs an index for each block and not for each sample.
  const Term count = max(binary("FloorDiv", size_of(signal, 1) - length, step) + 1, 0);
  const Term hop = min(step, max(size_of(signal, 1), 1));
  const Term blocks_per_frame = (length + hop - 1) / hop;
  const Term blocks = count + blocks_per_frame - 1;
  const Term batch = size_of(signal, 0);
  const Term parts = size_of(signal, 2);
  const Term blocked = reshape(fit(signal, 1, blocks * hop), {batch, blocks, hop, parts});
  const Term gathered = gather(blocked, unsqueeze(iota(count), {1}) + iota(blocks_per_frame), 1);
  Term frames =
      slice(reshape(gathered, {batch, count, blocks_per_frame * hop, parts}), 2, 0, as_list(length));
  if (window) frames = frames * unsqueeze(window, {1});
  return op("Dft", {frames, {}, node.integer(2)}, {{"one_sided", node.get_flag("onesided", true)}});
}

// a0 - a1 cos(x) + a2 cos(2 x), over one turn.
Term cosine_window(NodeContext& node, double a0, double a1, double a2 = 0) {
  const Term size = cast(node.input(0), DataType::kInt64);
  const Term period = cast(node.get_flag("periodic", true) ? size : size - 1, DataType::kFloat32);
  const Term angles = cast(iota(size), DataType::kFloat32) * (2 * std::numbers::pi / period);
  const Term window = a0 - a1 * op("Cos", {angles}) + a2 * op("Cos", {angles * 2});
  return cast(window, node.get_type("output_datatype", DataType::kFloat32));
}

Term hann_window(NodeContext& node) { return cosine_window(node, 0.5, 0.5); }
Term blackman_window(NodeContext& node) { return cosine_window(node, 0.42, 0.5, 0.08); }

Term hamming_window(NodeContext& node) {
  constexpr int kCoefficientsOpset = 29;
  if (node.opset() < kCoefficientsOpset) return cosine_window(node, 25.0 / 46, 21.0 / 46);
  return cosine_window(node, node.get_float("alpha", 0.54F), node.get_float("beta", 0.46F));
}

// [bins, bands]. Band i rises from edge i to 1 at the next edge, and falls to the one after. A bin lies in
// two bands at most, so only those numbers are computed, and the peaks, which may have no slopes.
Term triangles(Term edges, Term bin_count, DataType type) {
  const Term bands = shape_of(edges) - 2;
  const Term bins = iota(bin_count * min(bands, 1));
  const auto at_most = [](Term x, Term last) { return max(min(x, last), 0); };
  const Term marks = op("ScatterElements",
                        {repeated(0, bin_count + 1), at_most(edges, bin_count), repeated(1, shape_of(edges))},
                        {{"combine", "Add"}});
  // The last edge that each bin has reached.
  const Term gap = at_most(slice(op("CumSum", {marks, list(edges, {0})}), 0, 0, shape_of(bins)) - 1, bands);
  const Term here = cast(bins, type);
  const Term low = gather(cast(edges, type), gap);
  const Term high = gather(cast(slice(edges, 0, 1, kToEnd), type), gap);
  const Term is_between = binary("And", low <= here, here < high);
  const auto slope = [&](Term distance, Term has_band) {
    return where(binary("And", is_between, has_band), distance / (high - low), 0);
  };
  const Term peaks = slice(edges, 0, 1, -1);
  const Term peak_bins = at_most(peaks, bin_count - 1);
  const Term places = concat(
      {bins * bands + min(gap, bands - 1), bins * bands + max(gap - 1, 0), peak_bins * bands + iota(bands)},
      0);
  // A falling side starts with the peak, unless it is empty.
  const Term is_lone_peak = binary("And", equal(peaks, peak_bins), slice(edges, 0, 2, kToEnd) <= peaks);
  const Term values =
      concat({slope(here - low, gap < bands), slope(high - here, gap > 0), cast(is_lone_peak, type)}, 0);
  return reshape(
      op("ScatterElements", {filled(values, 0, bin_count * bands), places, values}, {{"combine", "Add"}}),
      {bin_count, bands});
}

// Triangles between edges that are evenly spaced in mels, which are a multiple of log(1 + hertz / 700).
Term mel_weight_matrix(NodeContext& node) {
  constexpr double kCornerHertz = 700;
  const auto real = [](Term x) { return cast(x, DataType::kFloat64); };
  const auto mels = [&](Term hertz) { return op("Log", {real(hertz) / kCornerHertz + 1}); };
  const Term edge_count = cast(node.input(0), DataType::kInt64) + 2;
  const Term length = cast(node.input(1), DataType::kInt64);
  const Term lowest = mels(node.input(3));
  const Term step = (mels(node.input(4)) - lowest) / real(edge_count);
  const Term hertz = (op("Exp", {real(iota(edge_count)) * step + lowest}) - 1) * kCornerHertz;

  const DataType type = node.get_type("output_datatype", DataType::kFloat32);
  const Term edges = cast(op("Floor", {real(length + 1) * hertz / real(node.input(2))}), DataType::kInt64);
  return cast(
      triangles(edges, as_list(length) / 2 + 1, type == DataType::kFloat64 ? type : DataType::kFloat32),
      type);
}

constexpr Operator kOperators[] = {
    {"BlackmanWindow", blackman_window},    {"DFT", dft},
    {"HammingWindow", hamming_window},      {"HannWindow", hann_window},
    {"MelWeightMatrix", mel_weight_matrix}, {"STFT", stft},
};

}  // namespace

std::span<const Operator> signal_operators() { return kOperators; }

}  // namespace linnet::onnx
