// The functions on blocks that only floats have, and conversions to and from the types that stand for floats.
#include "backend/cpu/kernels/vector/map.h"
#include "backend/cpu/simd/math.h"
#include "trim/kept.h"

namespace linnet::cpu {
namespace {

struct Halves {
  LINNET_INLINE static Vec read(const uint8_t* at) {
    return load_half(reinterpret_cast<const uint16_t*>(at));
  }
  LINNET_INLINE static void write(uint8_t* at, Vec v) { store_half(reinterpret_cast<uint16_t*>(at), v); }
  static constexpr int kBytes = 2;
};

struct Bytes {
  LINNET_INLINE static IntVec read(const uint8_t* at) { return load_uint8(at); }
  LINNET_INLINE static void write(uint8_t* at, IntVec v) { store_bytes(at, v); }
  static constexpr int kBytes = 1;
};

struct SignedBytes : Bytes {
  LINNET_INLINE static IntVec read(const uint8_t* at) {
    return load_int8(reinterpret_cast<const int8_t*>(at));
  }
};

void select(const BlockOperation& operation, const Block& block) {
  map(
      block, [](IntVec condition, Vec a, Vec b) { return condition != 0 ? a : b; },
      Stream<Reals>(operation, block, 0), Stream<Bytes>(operation, block, 1),
      Stream<Reals>(operation, block, 2), Stream<Reals>(operation, block, 3));
}

LINNET_INLINE Vec sign(Vec x) { return abs(x) > 0.0f ? with_sign_of(splat(1), x) : x; }

// Each of these is the angle of a point. For one operand, `b` is that again.
[[gnu::noinline]] Vec inverse_function(Opcode opcode, Vec a, Vec b) {
  if (opcode != Opcode::kAtan2) b = opcode == Opcode::kAtan ? splat(1) : sqrt((1.0f - a) * (1.0f + a));
  const bool from_side = opcode == Opcode::kAcos;
  return angle(from_side ? b : a, from_side ? a : b);
}

void inverse(const BlockOperation& operation, const Block& block) {
  map(
      block, [opcode = operation.function.opcode](Vec a, Vec b) { return inverse_function(opcode, a, b); },
      Stream<Reals>(operation, block, 0), Stream<Reals>(operation, block, 1),
      Stream<Reals>(operation, block, 2));
}

BlockKernel find(Opcode opcode) {
  using enum Opcode;
  if (!keeps(trim::kFunctions)) return nullptr;
  switch (opcode) {
    case kSign: return unary_kernel([](Vec x) { return sign(x); });
    case kSquare: return unary_kernel([](Vec x) { return x * x; });
    case kReciprocal: return unary_kernel([](Vec x) { return 1.0f / x; });
    case kSqrt: return unary_kernel([](Vec x) { return sqrt(x); });
    case kRsqrt: return unary_kernel([](Vec x) { return 1.0f / sqrt(x); });
    case kExp: return unary_kernel([](Vec x) { return exp(x); });
    case kLog: return unary_kernel([](Vec x) { return log(x); });
    case kErf: return unary_kernel([](Vec x) { return erf(x); });
    case kSin: return unary_kernel([](Vec x) { return sin(x); });
    case kCos: return unary_kernel([](Vec x) { return cos(x); });
    case kAsin:
    case kAcos:
    case kAtan:
    case kAtan2: return inverse;
    case kFloor: return unary_kernel([](Vec x) { return floor(x); });
    case kCeil: return unary_kernel([](Vec x) { return -floor(-x); });
    case kRound: return unary_kernel([](Vec x) { return round(x); });
    case kDiv: return binary_kernel([](Vec a, Vec b) { return a / b; });
    case kEqual: return binary_kernel<Bytes>([](Vec a, Vec b) { return (a == b) & 1; });
    case kNotEqual: return binary_kernel<Bytes>([](Vec a, Vec b) { return (a != b) & 1; });
    case kLess: return binary_kernel<Bytes>([](Vec a, Vec b) { return (a < b) & 1; });
    case kLessEqual: return binary_kernel<Bytes>([](Vec a, Vec b) { return (a <= b) & 1; });
    case kSelect: return select;
    default: return nullptr;
  }
}

void mish_gate(const BlockOperation& operation, const Block& block) {
  map_function(operation, block, [](Vec x) {
    // From that limit on, the quotient rounds to 1.
    const ExpReduction reduced(clamp(x, splat(kExpFloor), splat(20)));
    const Vec power = reduced.exp_of_rest() * power_of_two(reduced.biased);
    const Vec grown = power * (power + 2.0f);
    return grown / (grown + 2.0f);
  });
}

template <typename Result, typename Operand>
void convert(const BlockOperation& operation, const Block& block) {
  map_one<Result, Operand>(operation, block, [](Vec x) { return x; });
}

template <typename Stored>
void dequantize(const BlockOperation& operation, const Block& block) {
  const Vec scale = splat(operation.scale);
  const IntVec zero_point = splat_int(operation.zero_point);
  map_one<Reals, Stored>(operation, block, [=](IntVec q) { return to_float(q - zero_point) * scale; });
}

template <int kLowest, int kHighest>
void quantize(const BlockOperation& operation, const Block& block) {
  const Vec scale = splat(operation.scale);
  const IntVec zero_point = splat_int(operation.zero_point);
  const Vec low = to_float(kLowest - zero_point);
  const Vec high = to_float(kHighest - zero_point);
  map_one<Bytes, Reals>(operation, block, [=](Vec x) {
    return round_to_int(clamp(is_nan(x) ? Vec{} : x / scale, low, high)) + zero_point;
  });
}

void add_rows(IndexedRows to, IndexedRows from, int64_t rows, int64_t length) {
  const auto out = [&](int64_t row) { return reinterpret_cast<float*>(to.base + to.offsets[row]); };
  const auto in = [&](int64_t row) { return reinterpret_cast<const float*>(from.base + from.offsets[row]); };
  if (length == 1) {
#pragma GCC unroll 4
    for (int64_t row = 0; row < rows; ++row) *out(row) += *in(row);
    return;
  }
  const int rest = static_cast<int>(length % kLanes);
  for (int64_t row = 0; row < rows; ++row) {
    float* sums = out(row);
    const float* terms = in(row);
    for (int64_t left = length / kLanes; left > 0; --left, sums += kLanes, terms += kLanes)
      store(sums, load(sums) + load(terms));
    if (rest != 0) store_partial(sums, load_partial(sums, rest) + load_partial(terms, rest), rest);
  }
}

}  // namespace

LINNET_DEFINE_KERNELS(ElementwiseKernels){
    .find = find,
    .mish_gate = if_kept(trim::kActivations, mish_gate),
    .from_half = if_kept(trim::kOtherTypes, convert<Reals, Halves>),
    .to_half = if_kept(trim::kOtherTypes, convert<Halves, Reals>),
    .from_int8 = if_kept(trim::kOtherTypes, dequantize<SignedBytes>),
    .to_int8 = if_kept(trim::kQuantized, quantize<INT8_MIN, INT8_MAX>),
    .from_uint8 = if_kept(trim::kOtherTypes, dequantize<Bytes>),
    .to_uint8 = if_kept(trim::kQuantized, quantize<0, UINT8_MAX>),
    .add_rows = if_kept(trim::kScatter, add_rows),
};

}  // namespace linnet::cpu
