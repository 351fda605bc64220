// A tokenizer as importers describe it, and its place in a model's metadata.
#pragma once

#include <linnet/text_tokenizer.h>

#include <string>
#include <string_view>
#include <vector>

namespace linnet::text {

inline constexpr Token kNoToken = -1;
inline constexpr size_t kMostTokens = size_t{1} << 21;
inline constexpr size_t kMostMerges = size_t{1} << 22;
// In bytes.
inline constexpr size_t kLongestToken = 1024;
inline constexpr size_t kLongestTemplate = size_t{1} << 18;

// Every key of a tokenizer in a model's metadata starts so.
inline constexpr std::string_view kTokenizerKeyPrefix = "tokenizer.";

// The numbers are those of GGUF.
enum class TokenKind : uint8_t {
  kNormal = 1,
  kUnknown = 2,
  kSpecial = 3,  // Marks structure, such as the end of a turn. Plain text never becomes one.
  kAdded = 4,    // Found in any text before that is split into words.
  kUnused = 5,
  kByte = 6,  // Spelled like "<0x0A>".
};

// How text is cut into words, which merges never cross.
enum class Splitting : uint8_t {
  // Text is not cut. Merges start from characters, and spaces are spelled U+2581.
  kSentencePiece,
  // As kSentencePiece, but each space starts a word.
  kSentencePieceWords,
  // For the rest, merges start from bytes, which are spelled in GPT-2's alphabet.
  kGpt2,
  kSmolLm,  // As kGpt2, after each digit is set apart.
  kLlama3,
  kQwen2,
};

// Where a space is put before text.
enum class SpacePrefix : uint8_t {
  kNever,
  kAlways,          // Before each run of text between added or special tokens.
  kIfMissing,       // Before each such run that does not start with one.
  kFirstIfMissing,  // Only at the very start, if there is none.
};

// What becomes of a character that no token spells, not even byte by byte.
enum class Unspelled : uint8_t {
  kDropped,
  kUnknown,       // Each is the unknown token.
  kFusedUnknown,  // Each run of them is.
};

struct TokenizerRules {
  bool is_byte_level() const { return splitting >= Splitting::kGpt2; }

  Splitting splitting = Splitting::kGpt2;
  SpacePrefix space_prefix = SpacePrefix::kNever;
  Unspelled unspelled = Unspelled::kDropped;
  // Whether text is first brought to Unicode's normal form C.
  bool composes = false;
  // Whether a word that is a token is taken as it is, whatever the merges would make of it.
  bool prefers_whole_words = false;
  // Whether a vocabulary that lists no merges has its tokens' scores in their place.
  bool merges_by_score = false;
  // What EncodeOptions::add_special adds.
  bool adds_begin = false;
  bool adds_end = false;
};

// It borrows all its text.
struct Vocabulary {
  struct Entry {
    // As GGUF and tokenizer.json spell it.
    std::string_view spelling{};
    TokenKind kind = TokenKind::kNormal;
    // The neighbours that make the token with the highest score merge first.
    float score = 0;
    // Whether an added or special token swallows the white space on that side.
    bool strips_left = false;
    bool strips_right = false;
  };
  struct Merge {
    std::string_view left;
    std::string_view right;
  };

  TokenizerRules rules{};
  std::vector<Entry> tokens{};
  // The earliest applies first.
  std::vector<Merge> merges{};
  Token begin = kNoToken;
  Token end = kNoToken;
  Token unknown = kNoToken;
  Token padding = kNoToken;
  // Those besides `end` that end a reply. The usual ones, such as "<|eot_id|>", are found without this.
  std::vector<Token> other_ends{};
  std::string_view chat_template{};
};

// The rules that a GGUF file means by tokenizer.ggml.model and tokenizer.ggml.pre, which may be empty. Other
// keys of the file may then overrule space_prefix, adds_begin and adds_end.
Result<TokenizerRules> rules_of_gguf(std::string_view model, std::string_view pre);

// Checks a vocabulary, and gives the entries from which Tokenizer::from_model reads it.
Result<std::vector<MetadataEntry>> to_metadata(const Vocabulary& vocabulary);

// The same for a Hugging Face folder. It reads tokenizer.json and, where they exist, tokenizer_config.json,
// generation_config.json and chat_template.jinja or .json. Errors name the file.
Result<std::vector<MetadataEntry>> read_tokenizer_folder(const std::string& folder);

}  // namespace linnet::text
