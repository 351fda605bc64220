#include "convert/language/architectures.h"

#include "base/status.h"

namespace linnet::language {
namespace {

constexpr Architecture kArchitectures[] = {
    {.name = "llama", .gguf_pairs_neighbours = true, .defaults = {.context_length = 2048}},
    {.name = "qwen2"},
    {.name = "qwen3", .norms_heads = true, .defaults = {.head_size = 128}},
    {.name = "gemma3",
     .alias = "gemma3_text",
     .activation = "GeluTanh",
     .norms_heads = true,
     .norms_results = true,
     .scales_embedding = true,
     .window_period = 6,
     .folder_offsets_norms = true,
     .defaults = {.heads = 8,
                  .key_heads = 4,
                  .head_size = 256,
                  .squared_score_divisor = 256,
                  .context_length = 131072,
                  .rotation_base = 1e6,
                  .ties_embedding = true}},
};

}  // namespace

Result<const Architecture*> find_architecture(std::string_view name) {
  std::string known;
  for (const Architecture& architecture : kArchitectures) {
    if (!name.empty() && (name == architecture.name || name == architecture.alias)) return &architecture;
    known.append(known.empty() ? "" : ", ").append(architecture.name);
  }
  return fail(ErrorCode::kUnsupported, "the architecture {} is not supported; Linnet imports {}",
              Quoted{name}, known);
}

}  // namespace linnet::language
