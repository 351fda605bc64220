// Fuzzes the reader of tokenizer.json and its fellows, the stored vocabulary, and encoding.
//
// Zero bytes divide the input into the files of a folder, a text to encode, and edits of the stored
// vocabulary.

#include <algorithm>

#include "text/loaded_tokenizer.h"
#include "text/tokenizer_folder.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace linnet;
  using namespace linnet::text;
  std::string_view rest(reinterpret_cast<const char*>(data), size);
  const auto next = [&] {
    const std::string_view part = rest.substr(0, rest.find('\0'));
    rest.remove_prefix(std::min(rest.size(), part.size() + 1));
    return part;
  };
  Result<std::vector<MetadataEntry>> metadata = read_tokenizer_files(
      {.tokenizer_json = next(), .tokenizer_config_json = next(), .generation_config_json = next()});
  if (!metadata) return 0;
  const std::string_view text = next();
  const bool is_edited = rest.size() >= 3;
  for (; rest.size() >= 3; rest.remove_prefix(3)) {
    std::string& value = (*metadata)[static_cast<uint8_t>(rest[0]) % metadata->size()].value;
    value[static_cast<uint8_t>(rest[1]) % value.size()] = rest[2];
  }

  const Result<Tokenizer> tokenizer = LoadedTokenizer::open(*std::move(metadata));
  if (!tokenizer && is_edited) return 0;
  // What the reader gave must open, and each token that encoding gives must exist.
  if (!tokenizer || !tokenizer->decode(*tokenizer->encode(text, {true, true}))) __builtin_trap();
  const Message message{"user", std::string(text)};
  static_cast<void>(tokenizer->encode_chat({&message, 1}));
  return 0;
}
