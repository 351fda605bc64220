// Reads the tokenizer of a Hugging Face folder.
#pragma once

#include <utility>

#include "text/vocabulary.h"

namespace linnet::text {

inline constexpr size_t kLargestTokenizerFile = size_t{1} << 28;

// The contents of the files of those names. One that is missing is empty.
struct TokenizerFiles {
  std::string_view tokenizer_json{};
  std::string_view tokenizer_config_json{};
  std::string_view special_tokens_map_json{};
  std::string_view generation_config_json{};
  std::string_view chat_template_json{};
  std::string_view chat_template_jinja{};
};

inline constexpr std::pair<const char*, std::string_view TokenizerFiles::*> kTokenizerFiles[] = {
    {"tokenizer.json", &TokenizerFiles::tokenizer_json},
    {"tokenizer_config.json", &TokenizerFiles::tokenizer_config_json},
    {"special_tokens_map.json", &TokenizerFiles::special_tokens_map_json},
    {"generation_config.json", &TokenizerFiles::generation_config_json},
    {"chat_template.json", &TokenizerFiles::chat_template_json},
    {"chat_template.jinja", &TokenizerFiles::chat_template_jinja},
};

// Errors start with the file's name.
Result<std::vector<MetadataEntry>> read_tokenizer_files(const TokenizerFiles& files);

}  // namespace linnet::text
