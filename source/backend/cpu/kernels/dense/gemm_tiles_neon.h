// The tiles of the matrix kernel on NEON. Only gemm.cpp may include this header.
//
// A phone's core decodes only three or four instructions a cycle, of which two can multiply, so every other
// instruction counts. NEON can load or store several neighbouring registers with one, but no compiler keeps
// sums in neighbouring registers. So tiles are assembly, written once for both kinds of Real and every shape:
//
//   v0 to v5     a vector of inputs for each pixel, which multiplies by one lane after another
//   v6 to v13    two sets of four vectors of weights, of which one is loaded while the other is used
//   v14 to v31   up to three vectors of sums for each pixel
//   x6, x7       the next weights, and the next segment
//   x8, x9       the end of this segment, and how many of its inputs are left
//   x10 to x15   the address of each pixel's next input
#pragma once

#include "backend/cpu/kernels/dense/gemm_progress.h"
#include "trim/kept.h"

namespace linnet::cpu {
namespace {

constexpr int kMostRows = 6;
constexpr bool kHasFreeMasks = false;
constexpr bool kHasHardSwish = keeps(trim::kActivations);
constexpr int tile_rows(int /*vectors*/) { return kMostRows; }

// clang-format off
#if defined(LINNET_HALF_VECTORS)
#define WHOLE ".8h"
#define LANE ".h"
#define ONE "h"
#define LANES "8"
#define SHIFT "1"
#else
#define WHOLE ".4s"
#define LANE ".s"
#define ONE "s"
#define LANES "4"
#define SHIFT "2"
#endif

// X(pixel, its three sums), for each pixel that the tile has.
#define ROW(X, row, a, b, c) ".if " #row " < %c[rows]\n" X(row, a, b, c) ".endif\n"
#define EACH_ROW(X) ROW(X, 0, 14, 15, 16) ROW(X, 1, 17, 18, 19) ROW(X, 2, 20, 21, 22) \
                    ROW(X, 3, 23, 24, 25) ROW(X, 4, 26, 27, 28) ROW(X, 5, 29, 30, 31)
// The first, the second or the third text, as `choice` is 0, 1 or 2.
#define PICK(choice, x, y, z) ".if " choice " == 0\n" x "\n.elseif " choice " == 1\n" y "\n.else\n" z "\n.endif\n"
// Loads or stores as many of three registers as the tile has vectors.
#define MOVE(op, a, b, c, address)                                    \
  PICK("%c[vectors] - 1", op " {v" #a ".16b}, " address,              \
       op " {v" #a ".16b, v" #b ".16b}, " address,                    \
       op " {v" #a ".16b, v" #b ".16b, v" #c ".16b}, " address)
// sum = op(sum, other), for each of a pixel's sums.
#define UPDATE_ONE(vector, op, sum, other) \
  ".if " #vector " < %c[vectors]\n" op " v" #sum WHOLE ", v" #sum WHOLE ", v" #other WHOLE "\n.endif\n"
#define UPDATE(op, a, b, c, x, y, z) UPDATE_ONE(0, op, a, x) UPDATE_ONE(1, op, b, y) UPDATE_ONE(2, op, c, z)

// A turn multiplies one vector of weights, in register \w, by one lane of each pixel's inputs.
#define FMLA(sum, row) "fmla v" #sum WHOLE ", v\\w\\()" WHOLE ", v" #row LANE "[.Lturn / %c[vectors]]"
#define MULTIPLY(row, a, b, c) PICK("(.Lturn %% %c[vectors])", FMLA(a, row), FMLA(b, row), FMLA(c, row))
#define LOAD_INPUTS(row, a, b, c) "ldr q" #row ", [x1" #row "], 16\n"
#define LOAD_ONE_INPUT(row, a, b, c) "ldr " ONE #row ", [x1" #row "], 1 << " SHIFT "\n"
#define LOAD_WEIGHTS(a, b, c, d) "ld1 {v" #a ".16b, v" #b ".16b, v" #c ".16b, v" #d ".16b}, [x6], 64\n"
#define TURNS "(%c[vectors] * " LANES ")"

// A vector of inputs for each pixel. Loads stand between multiplications, a little before their use.
#define ROUND(counting) \
  LOAD_WEIGHTS(6, 7, 8, 9) \
  counting \
  ".set .Lturn, 0\n" \
  ".irp w, 6\n" \
    ROW(LOAD_INPUTS, 0,,,) ROW(LOAD_INPUTS, 1,,,) \
    ROW(LOAD_INPUTS, 2,,,) ROW(MULTIPLY, 0, 14, 15, 16) ROW(LOAD_INPUTS, 3,,,) ROW(MULTIPLY, 1, 17, 18, 19) \
    ROW(LOAD_INPUTS, 4,,,) ROW(MULTIPLY, 2, 20, 21, 22) ROW(LOAD_INPUTS, 5,,,) ROW(MULTIPLY, 3, 23, 24, 25) \
    ROW(MULTIPLY, 4, 26, 27, 28) ROW(MULTIPLY, 5, 29, 30, 31) \
  ".endr\n" \
  ".irp w, 7, 8, 9, 10, 11, 12, 13, 6, 7, 8, 9, 10, 11, 12, 13, 6, 7, 8, 9, 10, 11, 12, 13\n" \
    ".set .Lturn, .Lturn + 1\n" \
    ".if .Lturn + 2 < " TURNS "\n" \
      ".if \\w == 8\n" LOAD_WEIGHTS(10, 11, 12, 13) ".elseif \\w == 12\n" LOAD_WEIGHTS(6, 7, 8, 9) ".endif\n" \
    ".endif\n" \
    ".if .Lturn < " TURNS "\n" EACH_ROW(MULTIPLY) ".endif\n" \
  ".endr\n"

#define START(row, a, b, c) MOVE("ld1", a, b, c, "[%[bias]]")
#define SKIP(row, a, b, c) "add x1" #row ", x1" #row ", x9, lsl " SHIFT "\n"
#define ADD(row, a, b, c) MOVE("ld1", 0, 1, 2, "[%[addend]], %[addend_step]") UPDATE("fadd", a, b, c, 0, 1, 2)
#define AT_LEAST(row, a, b, c) UPDATE("fmax", a, b, c, 6, 6, 6)
#define AT_MOST(row, a, b, c) UPDATE("fmin", a, b, c, 7, 7, 7)
// As hard_swish, with 1/6, 1/2, 0 and 1 in v6 to v9.
#define SLOPE(vector, sum) ".if " #vector " < %c[vectors]\nmov v" #vector ".16b, v7.16b\n" \
                           "fmla v" #vector WHOLE ", v" #sum WHOLE ", v6" WHOLE "\n.endif\n"
#define HARD_SWISH(row, a, b, c) SLOPE(0, a) SLOPE(1, b) SLOPE(2, c) UPDATE("fmax", 0, 1, 2, 8, 8, 8) \
                                 UPDATE("fmin", 0, 1, 2, 9, 9, 9) UPDATE("fmul", a, b, c, 0, 1, 2)
#define STORE(row, a, b, c) MOVE("st1", a, b, c, "[%[output]], %[output_step]") \
                            "add x1" #row ", x1" #row ", %[input_step]\n"

// What happens to the sums, as bits that the assembly tests. With kNothingMore, whole rounds of one
// segment are all there is to add.
enum Ending : uint32_t { kAtLeast = 1, kAtMost = 2, kHardSwish = 4, kNothingMore = 8 };

struct HardSwishNumbers {
  constexpr HardSwishNumbers() {
    for (int lane = 0; lane < kLanes; ++lane) {
      vectors[0][lane] = static_cast<Real>(1.0f / 6);
      vectors[1][lane] = 0.5f;
      vectors[3][lane] = 1;
    }
  }

  Real vectors[4][kLanes] = {};
};
constexpr HardSwishNumbers kHardSwishNumbers;

// Some tiles of one shape. The steps count bytes.
struct Tiles {
  // How far prefetching should have got before the next tile. It goes four lines at a time.
  uintptr_t wanted;
  // From the end of a pixel's inputs to the start of those in the next tile.
  int64_t input_step;
  // From pixel to pixel.
  int64_t addend_step;
  int64_t output_step;
  uint32_t ending;
  const void* constants;
};

template <int kRows, int kVectors>
LINNET_INLINE void multiply_tiles(Tiles& tiles, const Real* const* pixels, int64_t count, Progress& at) {
  asm volatile(
      "ldp x10, x11, [%[pixels]]\nldp x12, x13, [%[pixels], 16]\nldp x14, x15, [%[pixels], 32]\n"
      "0: cmp %[upcoming], %[wanted]\n"
      "b.hs 11f\n"
      "10: prfm pldl2keep, [%[upcoming]]\nprfm pldl2keep, [%[upcoming], 64]\n"
      "prfm pldl2keep, [%[upcoming], 128]\nprfm pldl2keep, [%[upcoming], 192]\n"
      "add %[upcoming], %[upcoming], 256\n"
      "cmp %[upcoming], %[wanted]\n"
      "b.lo 10b\n"
      "11:" EACH_ROW(START)
      "mov x6, %[first_weights]\n"
      "mov x7, %[segments]\n"
      "1: ldp x9, x8, [x7], 16\n"
      "sub x9, x8, x9\n"
      // Tall tiles of floats take four rounds at a time while they can.
      ".if " LANES " == 4 && %c[rows] >= 5 && %c[vectors] > 1\n"
        "subs x9, x9, 4 * " LANES "\n"
        "b.lt 13f\n"
        // Under a .rept, LLVM's assembler would use up the separators of the inner loop.
        "12:" ROUND("subs x9, x9, 4 * " LANES "\n") ROUND("") ROUND("") ROUND("")
        "b.ge 12b\n"
        "13: adds x9, x9, 3 * " LANES "\n"
      ".else\n"
        "subs x9, x9, " LANES "\n"
      ".endif\n"
      "b.lt 3f\n"
      "2:" ROUND("subs x9, x9, " LANES "\n")
      "b.ge 2b\n"
      "3: tbnz %w[ending], 3, 7f\n"
      "ands x9, x9, " LANES " - 1\n"
      "b.eq 5f\n"

      // The rest of the segment, an input at a time.
      "4:" MOVE("ld1", 6, 7, 8, "[x6], 16 * %c[vectors]")
      "subs x9, x9, 1\n"
      EACH_ROW(LOAD_ONE_INPUT)
      ".irp w, 6, 7, 8\n"
        ".set .Lturn, \\w - 6\n"
        ".if .Lturn < %c[vectors]\n" EACH_ROW(MULTIPLY) ".endif\n"
      ".endr\n"
      "b.ne 4b\n"
      "5: cmp x7, %[segments_end]\n"
      "b.eq 6f\n"
      "ldr x9, [x7]\n"
      "sub x9, x9, x8\n"
      EACH_ROW(SKIP)
      "b 1b\n"

      "6: cbz %[addend], 7f\n"
      EACH_ROW(ADD)
      "7: tbnz %w[ending], 0, 8f\n"
      ".if %c[has_hard_swish]\n"
        "tbz %w[ending], 2, 9f\n"
        "ld1 {v6.16b, v7.16b, v8.16b, v9.16b}, [%[constants]]\n"
        EACH_ROW(HARD_SWISH)
      ".endif\n"
      "b 9f\n"
      "8: ld1 {v6.16b, v7.16b}, [%[constants]]\n"
      EACH_ROW(AT_LEAST)
      "tbz %w[ending], 1, 9f\n"
      EACH_ROW(AT_MOST)
      "9: add %[wanted], %[wanted], %[upcoming_step]\n"
      "subs %[count], %[count], 1\n"
      EACH_ROW(STORE)
      "b.ne 0b\n"
      : [upcoming] "+&r"(at.upcoming), [wanted] "+&r"(tiles.wanted), [count] "+&r"(count), [addend] "+&r"(at.addend), [output] "+&r"(at.output)
      : [pixels] "r"(pixels), [first_weights] "r"(at.weights), [segments] "r"(at.segments),
        [segments_end] "r"(at.segments_end), [bias] "r"(at.bias), [input_step] "r"(tiles.input_step),
        [addend_step] "r"(tiles.addend_step), [output_step] "r"(tiles.output_step), [ending] "r"(tiles.ending),
        [constants] "r"(tiles.constants), [upcoming_step] "r"(at.upcoming_step),
        [rows] "n"(kRows), [vectors] "n"(kVectors), [has_hard_swish] "n"(int{kHasHardSwish})
      : "cc", "memory", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7",
        "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21", "v22",
        "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31");
}
// clang-format on

template <int kVectors, int kRows = kMostRows>
LINNET_INLINE void multiply_tiles_of(int64_t rows, auto&... arguments) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return multiply_tiles_of<kVectors, kRows - 1>(rows, arguments...);
  }
  multiply_tiles<kRows, kVectors>(arguments...);
}

// The bytes that each tile prefetches. The processor foresees the rest of a longer stream by itself.
LINNET_INLINE uintptr_t upcoming_step(const Product& product, uint32_t tiles) {
  return smaller<uint32_t>(product.upcoming_bytes / tiles, 16 * kCacheLineBytes);
}

template <int kVectors>
[[gnu::noinline]] void multiply_pixels(const Product& product, Progress& shared_at, uint32_t pixels) {
  constexpr int64_t kBytes = sizeof(Real);
  static_assert(offsetof(Limiter, low) == 0 && offsetof(Limiter, high) == sizeof(Vec));
  Progress at = shared_at;
  const int64_t stride = product.input_stride;
  const int64_t length = at.segments_end[-1].end - at.segments->begin;
  at.input += at.segments->begin;
  Tiles tiles{.wanted = at.upcoming + at.upcoming_step,
              .addend_step = product.addend_stride * kBytes,
              .output_step = product.output_stride * kBytes,
              .ending = product.hard_swish ? kHardSwish : (1U << at.limiter->count) - 1,
              .constants = product.hard_swish ? static_cast<const void*>(&kHardSwishNumbers) : at.limiter};
  if (at.segments + 1 == at.segments_end && length % kLanes == 0 && !at.addend) tiles.ending |= kNothingMore;
  const Heights heights(pixels, kMostRows);
  Repeater repeater(product, at);
  do {
    uint32_t left = heights.tiles;
    uint32_t alike = heights.tall;
    for (uint32_t rows = heights.rows; left > 0;) {
      // Tiles that lie in one line go together.
      const uint32_t count =
          alike * rows <= at.left_in_line ? alike : larger(static_cast<uint32_t>(at.left_in_line) / rows, 1U);
      tiles.input_step = (rows * stride - length) * kBytes;
      const Real* first[kMostRows];
      next_pixels(product, stride, rows * count, at, first);
      multiply_tiles_of<kVectors>(rows, tiles, first, count, at);
      left -= count;
      alike -= count;
      if (alike > 0) continue;
      alike = left;
      --rows;
    }
  } while (repeater.advance(product, at));
  shared_at.input = at.input - at.segments->begin;
  shared_at.left_in_line = at.left_in_line;
  shared_at.output = at.output;
  shared_at.addend = at.addend;
  shared_at.upcoming = at.upcoming;
}

}  // namespace
}  // namespace linnet::cpu
