// StableHLO's random bits: the Threefry and Philox generators of Salmon, Moraes, Dror and Shaw (2011).
//
// Each block of bits is a function of a key and a counter, so all blocks are computed at once, and they are
// the very bits that LiteRT gives.

#include "convert/tflite/rules.h"

namespace linnet::tflite {
namespace {

using enum DataType;

// 32-bit words, each a tensor with one element per block.
using Words = std::vector<Term>;

// The low and the high word of 64-bit integers.
Words words_of(Term x) {
  const Term halves = bitcast(x, {kUInt32});
  return {gather(halves, 0, -1), gather(halves, 1, -1)};
}

// Threefry-2x32, with 20 rounds.
Words threefry(const Words& key, Words x) {
  constexpr int kRotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  constexpr int kRounds = 20, kRoundsPerKey = 4, kWordBits = 32;
  constexpr uint32_t kParity = 0x1BD11BDA;
  const Words keys{key[0], key[1], binary("Xor", binary("Xor", key[0], key[1]), kParity)};
  for (int round = 0;; ++round) {
    if (const int step = round / kRoundsPerKey; round % kRoundsPerKey == 0)
      x = {x[0] + keys[step % 3], x[1] + (keys[(step + 1) % 3] + step)};
    if (round == kRounds) return x;
    const int bits = kRotations[round % std::ssize(kRotations)];
    const Term sum = x[0] + x[1];
    const Term turned =
        binary("Or", binary("ShiftLeft", x[1], bits), binary("ShiftRight", x[1], kWordBits - bits));
    x = {sum, binary("Xor", turned, sum)};
  }
}

// Philox-4x32, with 10 rounds.
Words philox(Words key, Words x) {
  constexpr int kRounds = 10;
  constexpr uint32_t kMultipliers[] = {0xD2511F53, 0xCD9E8D57};
  constexpr uint32_t kKeySteps[] = {0x9E3779B9, 0xBB67AE85};
  for (int round = 0; round < kRounds; ++round) {
    const Words first = words_of(cast(x[0], kInt64) * kMultipliers[0]);
    const Words second = words_of(cast(x[2], kInt64) * kMultipliers[1]);
    x = {binary("Xor", binary("Xor", second[1], x[1]), key[0]), second[0],
         binary("Xor", binary("Xor", first[1], x[3]), key[1]), first[0]};
    key = {key[0] + kKeySteps[0], key[1] + kKeySteps[1]};
  }
  return x;
}

// The state is the key, the counter and perhaps the upper half of Philox's counter, for which the key stands
// in otherwise. The outputs are the next state and the bits, in the shape that the file states.
void random_bits(SourceNode& node, std::string_view) {
  enum Algorithm : uint8_t { kDefault, kPhilox, kThreefry };
  const int32_t algorithm = node.options().method;
  if (algorithm < kDefault || algorithm > kThreefry)
    return node.refuse(ErrorCode::kUnsupported, "its algorithm is {}, which Linnet does not know", algorithm);
  const Term state = node.input(0);
  const DataType type = node.output_type(1).data;
  const Tensor* output = node.output_count() == 2 ? node.scope().find(node.source().outputs[1]) : nullptr;
  const Shape shape = output != nullptr ? output->value.shape.value_or(Shape{}) : Shape{kAnySize};
  const bool wide = type == kInt64 || type == kUInt64;
  if (state.data_type() != kUInt64 || !shape.valid() || !(wide || type == kInt32 || type == kUInt32)) {
    return node.refuse(ErrorCode::kType,
                       "it needs a uint64 state, and 32-bit or 64-bit integers of a fixed shape as output 1");
  }

  const Term sizes = node.integers({shape.begin(), shape.end()});
  const Term word_count = product(sizes) * (wide ? 2 : 1);
  const int block_words = algorithm == kThreefry ? 2 : 4;
  const Term blocks = (word_count + (block_words - 1)) / block_words;
  const Words key = words_of(gather(state, 0));
  Words words = words_of(bitcast(gather(state, 1), {kInt64}) + iota(blocks));
  if (algorithm == kThreefry) {
    words = threefry(key, words);
  } else {
    const Words upper = words_of(gather(concat({state, state}, 0), 2));
    words = philox(key, {words[0], words[1], upper[0], upper[1]});
  }
  for (Term& word : words) word = unsqueeze(word, {1});
  const Term stream = slice(flattened(concat(words, 1)), 0, 0, word_count);

  node.set_output(state + cast(where(equal(iota(shape_of(state)), 1), blocks, 0), kUInt64), 0);
  node.set_output(bitcast(wide ? reshape(stream, {sizes, 2}) : reshape(stream, {sizes}), {type}), 1);
}

constexpr Rule kRules[] = {
    {"STABLEHLO_RNG_BIT_GENERATOR", random_bits},
};

}  // namespace

std::span<const Rule> random_bit_rules() { return kRules; }

}  // namespace linnet::tflite
