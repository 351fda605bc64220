#include "convert/language/decoder.h"

#include <algorithm>
#include <cmath>

#include "base/block_types.h"
#include "base/data_types.h"
#include "convert/formulas.h"
#include "convert/language/compression.h"

namespace linnet::language {
namespace {

// Quantized weights meet inputs that are rounded to 8 bits in blocks of this many.
constexpr int64_t kInputBlock = 32;

// The checkpoint's tensors as constants of a draft. Errors go to the draft.
class Weights {
 public:
  Weights(Checkpoint checkpoint, WeightFormat format, Draft& draft)
      : unused_(std::move(checkpoint)), format_(format), draft_(draft) {}

  bool has(const std::string& name) const { return unused_.contains(name); }

  // `rows` may be kAnySize.
  Term matrix(const std::string& name, int64_t rows, int64_t columns, MatrixRole role) {
    Result<Value> tensor = take(name, {rows, columns});
    if (tensor) tensor = compressed(*std::move(tensor), format_, role);
    return tensor ? draft_.add(*std::move(tensor)) : refused(tensor.error());
  }

  // In float32, with `offset` added.
  Term vector(const std::string& name, int64_t size, double offset = 0) {
    const Result<Value> tensor = take(name, {size});
    if (!tensor) return refused(tensor.error());
    std::vector<float> elements(size);
    for (int64_t i = 0; i < size; ++i)
      elements[i] = static_cast<float>(load_real(tensor->type.data, tensor->constant->data(), i) + offset);
    const Term constant = draft_.vector(elements);
    constant.value().name = name;
    return constant;
  }

  Status check_all_used() const {
    if (unused_.empty()) return {};
    return fail(ErrorCode::kUnsupported, "tensor {} has no place in this architecture",
                Quoted{unused_.begin()->first});
  }

 private:
  Result<Value> take(const std::string& name, Shape shape) {
    LINNET_TRY(draft_.builder().status());
    auto entry = unused_.extract(name);
    if (!entry) return fail(ErrorCode::kInvalidModel, "tensor {} is missing", Quoted{name});
    const Shape& found = *entry.mapped().shape;
    if (shape[0] == kAnySize && found.rank() > 0 && found[0] > 0) shape[0] = found[0];
    if (found == shape) return std::move(entry.mapped());
    return fail(ErrorCode::kShape, "tensor {} is {}, but the model's settings make it {}", Quoted{name},
                found, shape);
  }

  Term refused(const Error& error) {
    draft_.builder().set_error(error);
    return draft_.add({.shape = Shape{1, 1}});
  }

  Checkpoint unused_;
  WeightFormat format_;
  Draft& draft_;
};

// What a rotation multiplies by, for each token of a run. All layers share them.
struct Turns {
  // [tokens, 1, 1, pairs]
  Term cosines;
  // [tokens, 1, 2, pairs]: negated for the first of each pair.
  Term sines;
};

// Activations are [tokens, channels] throughout.
class DecoderBuilder {
 public:
  DecoderBuilder(const Decoder& decoder, Checkpoint checkpoint, WeightFormat format)
      : decoder_(decoder), names_(decoder.names), weights_(std::move(checkpoint), format, draft_) {}

  Result<Module> build() && {
    tokens_ = input("tokens", {kAnySize});
    position_ = input("position", {});
    capacity_ = input("capacity", {});
    const Term logit_rows = input("logit_rows", {kAnySize});

    const Term table =
        weights_.matrix(weight_of(names_.embedding), kAnySize, decoder_.width, MatrixRole::kTable);
    Term x = embed(table);
    const std::vector<int64_t>& windows = decoder_.windows;
    for (size_t layer = 0; layer < windows.size(); ++layer) {
      prefix_ = message("{}{}.", names_.layers, layer);
      x = add_attention(x, windows[layer], layer + 1 == windows.size() ? logit_rows : Term());
      x = add_feed_forward(x);
      LINNET_TRY(draft_.builder().status());
    }
    prefix_.clear();
    draft_.output(logits_of(x, table));
    LINNET_TRY(draft_.builder().take_status());
    LINNET_TRY(weights_.check_all_used());

    Graph& graph = module_.graphs.emplace_back(std::move(draft_.builder().graph()));
    graph.values.shrink_to_fit();
    graph.nodes.shrink_to_fit();
    module_.metadata.push_back({"architecture", std::string(decoder_.architecture->name)});
    module_.metadata.push_back({"context_length", std::to_string(decoder_.context_length)});
    // Longer chunks of a prompt spread the reading of the weights. A narrow model would only gain a larger
    // arena.
    constexpr int64_t kWide = 1024;
    module_.metadata.push_back({"chunk_length", decoder_.width < kWide ? "64" : "128"});
    return std::move(module_);
  }

 private:
  Term input(const char* name, const Shape& shape) {
    const Term term = draft_.input(name, {DataType::kInt32});
    term.value().shape = shape;
    return term;
  }

  std::string weight_of(std::string_view part) const { return message("{}{}.weight", prefix_, part); }
  void name_nodes(std::string_view part) { draft_.set_node_name(prefix_ + std::string(part)); }
  static int64_t rows_of(Term matrix) { return (*matrix.value().shape)[0]; }

  // Layers share their lists of sizes and axes, which would otherwise be a third of the graph's values.
  Term shared(const std::vector<int64_t>& list) {
    const auto [entry, is_new] = lists_.try_emplace(list);
    if (is_new) entry->second = draft_.integers(list);
    return entry->second;
  }

  // [tokens, heads, head size]
  Term as_heads(Term x, int64_t heads) { return reshape(x, {shared({-1, heads, decoder_.head_size})}); }

  Term embed(Term table) {
    name_nodes(names_.embedding);
    // Without weights of its own, the last layer has a packed copy of the table.
    const bool is_packed = !weights_.has(weight_of(names_.output));
    const Term rows = cast(op("Gather", {table, tokens_}, {{"transient", is_packed}}), DataType::kFloat32);
    return decoder_.architecture->scales_embedding ? rows * std::sqrt(decoder_.width) : rows;
  }

  Term norm(Term x, std::string_view part, int64_t size) {
    name_nodes(part);
    return op("RmsNorm", {x, weights_.vector(weight_of(part), size, decoder_.norm_offset)},
              {{"axis", -1}, {"epsilon", decoder_.epsilon}});
  }

  Term multiply(Term x, std::string_view part, Term matrix) {
    name_nodes(part);
    const std::string bias = message("{}{}.bias", prefix_, part);
    Attributes attributes;
    if (is_block_type(matrix.data_type())) attributes.set({"input_block", kInputBlock});
    return dense(x, matrix, weights_.has(bias) ? weights_.vector(bias, rows_of(matrix)) : Term(), attributes);
  }

  Term matrix(std::string_view part, int64_t outputs, int64_t inputs) {
    return weights_.matrix(weight_of(part), outputs, inputs, MatrixRole::kLayer);
  }

  Term project(Term x, std::string_view part, int64_t inputs, int64_t outputs) {
    return multiply(x, part, matrix(part, outputs, inputs));
  }

  Term project_heads(Term x, std::string_view part, int64_t heads) {
    return project(x, part, decoder_.width, heads * decoder_.head_size);
  }

  Turns turns_of(const Rotation& rotation) {
    draft_.set_node_name("rotation");
    const Term positions =
        cast(iota(size_of(tokens_, 0)), DataType::kFloat32) + cast(position_, DataType::kFloat32);
    const Term speeds = draft_.vector(std::vector<float>(rotation.speeds.begin(), rotation.speeds.end()));
    const Term angles = reshape(positions, {-1, 1, 1, 1}) * speeds;
    const auto gain = static_cast<float>(rotation.gain);
    return {op("Cos", {angles}) * gain,
            op("Sin", {angles}) * reshape(draft_.vector(std::array{-gain, gain}), {2, 1})};
  }

  // The result has the channels of a pair half a head apart, however `x` has them. Scores do not depend on
  // their order.
  Term rotate(Term x, int64_t heads, const Turns& turns) {
    const int64_t pairs = decoder_.head_size / 2;
    if (decoder_.pairs_neighbours)
      x = as_heads(transpose(reshape(x, {shared({-1, pairs, 2})}), {shared({0, 2, 1})}), heads);
    x = reshape(x, {shared({-1, heads, 2, pairs})});
    const Term partners = op("Slice", {x, shared({-1}), shared({kToStart}), shared({2}), shared({-1})});
    return as_heads(x * turns.cosines + partners * turns.sines, heads);
  }

  Term rotated_heads(Term x, std::string_view part, std::string_view norm_part, int64_t heads,
                     const Turns& turns) {
    x = project_heads(x, part, heads);
    if (decoder_.architecture->norms_heads) x = norm(as_heads(x, heads), norm_part, decoder_.head_size);
    return rotate(x, heads, turns);
  }

  int64_t add_cache(std::string_view part) {
    module_.variables.push_back(
        {{.name = message("{}{}.cache", prefix_, part), .type = {DataType::kFloat16}}});
    return std::ssize(module_.variables) - 1;
  }

  // Returns only `wanted_rows`, if they are given. Other tokens matter no further than the cache.
  Term add_attention(Term residual, int64_t window, Term wanted_rows) {
    std::optional<Turns>& turns = window == 0 ? turns_ : window_turns_;
    if (!turns) turns = turns_of(window == 0 ? decoder_.rotation : decoder_.window_rotation);
    Term x = norm(residual, names_.attention_norm, decoder_.width);
    const Term query = rotated_heads(x, names_.query, names_.query_norm, decoder_.heads, *turns);
    const Term key = rotated_heads(x, names_.key, names_.key_norm, decoder_.key_heads, *turns);
    const Term value = as_heads(project_heads(x, names_.value, decoder_.key_heads), decoder_.key_heads);

    name_nodes("attention");
    const auto swapped = [&](Term heads) { return transpose(heads, {shared({1, 0, 2})}); };
    x = op("CachedAttention", {swapped(query), swapped(key), swapped(value), position_, capacity_},
           {{"keys", add_cache(names_.key)},
            {"values", add_cache(names_.value)},
            {"half", 1},
            {"scale", decoder_.attention_scale},
            {"window", window}});
    const int64_t channels = decoder_.heads * decoder_.head_size;
    x = reshape(swapped(x), {shared({-1, channels})});
    if (wanted_rows) {
      x = gather(x, wanted_rows);
      residual = gather(residual, wanted_rows);
    }
    x = project(x, names_.attention_output, channels, decoder_.width);
    return add_result(residual, x, names_.attention_result_norm);
  }

  Term add_feed_forward(Term residual) {
    const Term x = norm(residual, names_.feed_forward_norm, decoder_.width);
    const Term gate_matrix = matrix(names_.gate, kAnySize, decoder_.width);
    const int64_t channels = rows_of(gate_matrix);
    const Term gate = multiply(x, names_.gate, gate_matrix);
    const Term up = project(x, names_.up, decoder_.width, channels);
    const Term gated = op(decoder_.architecture->activation, {gate}) * up;
    return add_result(residual, project(gated, names_.down, channels, decoder_.width),
                      names_.feed_forward_result_norm);
  }

  Term add_result(Term residual, Term result, std::string_view norm_part) {
    if (decoder_.architecture->norms_results) result = norm(result, norm_part, decoder_.width);
    return residual + result;
  }

  Term logits_of(Term x, Term table) {
    x = norm(x, names_.final_norm, decoder_.width);
    const int64_t vocabulary = rows_of(table);
    if (const std::string name = weight_of(names_.output); weights_.has(name))
      table = weights_.matrix(name, vocabulary, decoder_.width, MatrixRole::kTable);
    Term logits = multiply(x, names_.output, table);
    if (const double limit = decoder_.logit_limit; limit != 0)
      logits = op("Tanh", {logits}, {{"alpha", limit}, {"beta", 1 / limit}});
    logits.value().name = "logits";
    logits.value().shape = Shape{kAnySize, vocabulary};
    return logits;
  }

  const Decoder& decoder_;
  const TensorNames& names_;
  Module module_;
  Draft draft_{module_, ResultType::kOfOperands};
  Weights weights_;
  // Of the names in the layer that is being built.
  std::string prefix_;
  std::map<std::vector<int64_t>, Term> lists_;
  Term tokens_;
  Term position_;
  Term capacity_;
  std::optional<Turns> turns_;
  std::optional<Turns> window_turns_;
};

}  // namespace

int64_t even_share(const Decoder& decoder) {
  return std::clamp<int64_t>(decoder.width / decoder.heads, 1, kLargestHeadSize);
}

std::vector<int64_t> periodic_windows(int64_t layers, int64_t window, int64_t period) {
  std::vector<int64_t> windows(layers, window);
  for (int64_t layer = period - 1; period > 0 && layer < layers; layer += period) windows[layer] = 0;
  return windows;
}

Result<Module> build_decoder(const Decoder& decoder, Checkpoint checkpoint, WeightFormat format) {
  if (decoder.heads % decoder.key_heads != 0) {
    return fail(ErrorCode::kInvalidModel, "{} heads of queries cannot share {} heads of keys", decoder.heads,
                decoder.key_heads);
  }
  if (decoder.head_size % 2 != 0)
    return fail(ErrorCode::kInvalidModel, "heads of {} channels cannot rotate in pairs", decoder.head_size);
  return DecoderBuilder(decoder, std::move(checkpoint), format).build();
}

}  // namespace linnet::language
