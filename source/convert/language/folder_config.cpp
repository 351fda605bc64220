#include "convert/language/folder_config.h"

#include <algorithm>
#include <cmath>

namespace linnet::language {
namespace {

constexpr double kUsualEpsilon = 1e-6;
constexpr int64_t kUsualWindow = 4096;
constexpr int64_t kUsualLayersWithoutWindow = 28;

TensorNames names_in(const Architecture& architecture) {
  // Where no result has a norm, the one before the feed-forward block goes by this name.
  constexpr std::string_view kAfterAttention = "post_attention_layernorm";
  return {.embedding = "model.embed_tokens",
          .final_norm = "model.norm",
          .output = "lm_head",
          .layers = "model.layers.",
          .attention_norm = "input_layernorm",
          .query = "self_attn.q_proj",
          .key = "self_attn.k_proj",
          .value = "self_attn.v_proj",
          .query_norm = "self_attn.q_norm",
          .key_norm = "self_attn.k_norm",
          .attention_output = "self_attn.o_proj",
          .attention_result_norm = kAfterAttention,
          .feed_forward_norm = architecture.norms_results ? "pre_feedforward_layernorm" : kAfterAttention,
          .gate = "mlp.gate_proj",
          .up = "mlp.up_proj",
          .down = "mlp.down_proj",
          .feed_forward_result_norm = "post_feedforward_layernorm"};
}

// From the keys that start with `group`.
Rotation read_rotation(Settings& settings, const std::string& group, double base, const Decoder& decoder) {
  for (const std::string& key : {group + "partial_rotary_factor", std::string("partial_rotary_factor")}) {
    if (settings.number(key, 1) != 1) settings.refuse(key, "rotating only a part of each head");
  }
  Rotation rotation(settings.positive(group + "rope_theta", base), decoder.head_size);
  const std::string method_key = group + (settings.has(group + "rope_type") ? "rope_type" : "type");
  const std::string_view method = settings.text(method_key, "default");
  if (method == "default") return rotation;

  const double original =
      settings.positive(group + "original_max_position_embeddings", decoder.context_length);
  if (method == "linear") {
    rotation.stretch_linearly(settings.positive(group + "factor"));
  } else if (method == "llama3") {
    const double factor = settings.positive(group + "factor");
    const double few = settings.positive(group + "low_freq_factor");
    rotation.stretch_as_llama3(factor, original, few, settings.positive(group + "high_freq_factor"));
  } else if (method == "yarn") {
    if (settings.has(group + "mscale_all_dim") || !settings.flag(group + "truncate", true))
      settings.refuse(method_key, "a variant of YaRN");
    rotation.stretch_as_yarn(settings.positive(group + "factor", decoder.context_length / original), original,
                             settings.positive(group + "beta_slow", kYarnFewTurns),
                             settings.positive(group + "beta_fast", kYarnManyTurns));
    rotation.gain = settings.positive(group + "attention_factor", rotation.gain);
  } else {
    settings.refuse(method_key, message("{}", Quoted{method}));
  }
  return rotation;
}

void read_rotations(Settings& settings, Decoder& decoder) {
  const Architecture& architecture = *decoder.architecture;
  const char* group = "rope_parameters.full_attention.";
  if (!settings.has_any(group)) group = "rope_parameters.";
  if (settings.has_any("rope_scaling.")) group = "rope_scaling.";
  const double base = settings.positive("rope_theta", architecture.defaults.rotation_base);
  decoder.rotation = read_rotation(settings, group, base, decoder);
  decoder.window_rotation = decoder.rotation;
  if (architecture.window_period == 0) return;
  decoder.window_rotation =
      read_rotation(settings, "rope_parameters.sliding_attention.",
                    settings.positive("rope_local_base_freq", kUsualRotationBase), decoder);
}

std::vector<int64_t> read_windows(Settings& settings, const Architecture& architecture) {
  const int64_t layers = settings.integer("num_hidden_layers", 1, kMostLayers);
  if (architecture.window_period == 0 && !settings.flag("use_sliding_window", false))
    return std::vector<int64_t>(layers);
  std::vector<int64_t> windows(layers, settings.size("sliding_window", kUsualWindow));
  const std::span<const std::string_view> kinds = settings.texts("layer_types");
  if (kinds.empty() && architecture.window_period != 0)
    return periodic_windows(layers, windows[0],
                            settings.size("sliding_window_pattern", architecture.window_period));
  if (kinds.empty()) {
    const int64_t without_window =
        settings.integer("max_window_layers", 0, kMostLayers, kUsualLayersWithoutWindow);
    std::fill_n(windows.begin(), std::min(without_window, layers), 0);
  } else if (std::ssize(kinds) < layers) {
    settings.set_error(
        fail(ErrorCode::kInvalidModel, "it has {} layers, but {} layer types", layers, kinds.size()));
  }
  for (size_t layer = 0; layer < std::min(windows.size(), kinds.size()); ++layer) {
    if (kinds[layer] == "full_attention")
      windows[layer] = 0;
    else if (kinds[layer] != "sliding_attention")
      settings.refuse("layer_types", message("{}", Quoted{kinds[layer]}));
  }
  return windows;
}

void refuse_variants(Settings& settings, const Architecture& architecture) {
  const bool is_gelu = architecture.activation == "GeluTanh";
  const char* key = is_gelu ? "hidden_activation" : "hidden_act";
  const std::string_view expected = is_gelu ? "gelu_pytorch_tanh" : "silu";
  if (const std::string_view found = settings.text(key, expected); found != expected)
    settings.refuse(key, message("{}", Quoted{found}));
  if (settings.flag("use_bidirectional_attention", false))
    settings.refuse("use_bidirectional_attention", "attention in both directions");
}

}  // namespace

Result<FolderConfig> read_folder_config(Settings settings) {
  const std::string_view name = settings.text("model_type");
  LINNET_TRY(settings.status());
  Decoder decoder;
  LINNET_ASSIGN(decoder.architecture, find_architecture(name));
  const Architecture& architecture = *decoder.architecture;
  const Architecture::Defaults& defaults = architecture.defaults;
  if (settings.has_any("quantization_config.") || settings.has_any("quantization."))
    settings.refuse("quantization_config", "weights that another tool has quantized");
  const bool ties_embedding = settings.flag("tie_word_embeddings", defaults.ties_embedding);
  // A model that takes pictures too describes its decoder here.
  if (settings.has_any("text_config.")) settings.set_prefix("text_config.");
  refuse_variants(settings, architecture);

  const auto unless_zero = [](int64_t size, int64_t otherwise) { return size != 0 ? size : otherwise; };
  decoder.names = names_in(architecture);
  decoder.width = settings.size("hidden_size");
  decoder.heads = settings.integer("num_attention_heads", 1, kMostHeads, defaults.heads);
  decoder.key_heads =
      settings.integer("num_key_value_heads", 1, kMostHeads, unless_zero(defaults.key_heads, decoder.heads));
  decoder.head_size =
      settings.integer("head_dim", 1, kLargestHeadSize, unless_zero(defaults.head_size, even_share(decoder)));
  decoder.context_length = settings.size("max_position_embeddings", defaults.context_length);
  decoder.windows = read_windows(settings, architecture);
  decoder.epsilon = settings.positive("rms_norm_eps", kUsualEpsilon);
  decoder.norm_offset = architecture.folder_offsets_norms ? 1 : 0;
  const int64_t usual_divisor = unless_zero(defaults.squared_score_divisor, decoder.head_size);
  decoder.attention_scale = 1 / std::sqrt(settings.positive("query_pre_attn_scalar", usual_divisor));
  decoder.logit_limit = settings.number("final_logit_softcapping", 0);
  read_rotations(settings, decoder);
  LINNET_TRY(settings.status());
  return FolderConfig{std::move(decoder), ties_embedding};
}

}  // namespace linnet::language
