// The commands that all operators lower to, and the only thing that a backend knows about a model.
//
// Except for Copy, Gather, Scatter and Host, which move elements as they are, a command is defined on
// the numbers that its elements stand for. Reading a quantized or 16-bit view gives float32. Writing a
// quantized one stores saturate(round_to_even(x / scale) + zero_point), with NaN as the zero point. So
// there are no quantized commands: a backend picks integer kernels from the types of the views.
//
// Any view may have any strides, and a backend declines or copies what it cannot read directly. A
// command's outputs are never empty, and never share elements with its inputs, though they may be other
// parts of the same buffer. An optional operand that is left out is a view that is not present().
#pragma once

#include <linnet/tensor.h>

#include <functional>
#include <variant>
#include <vector>

#include "geometry/opcode.h"
#include "geometry/view.h"
#include "geometry/window.h"

namespace linnet {

// One input and one output, of the same shape and stored type.
struct Copy {};

// A short program run on each element. All views have the output's shape.
//
// Registers 0 to inputs - 1 hold the inputs in their compute types, and each instruction fills the next
// register. The last is stored; its type is the output's compute type. An instruction's operands have
// one type (Select's condition aside), which is also its own unless it is Cast or a comparison.
struct Elementwise {
  struct Instruction {
    Function function;
    DataType type;
    std::array<uint8_t, 3> operands;
  };

  std::vector<Instruction> program;
};

// Reduces the axes on which the output has size 1 and the input does not. The ranks are equal.
struct Reduce {
  // The Arg kinds reduce at most one axis, to int32 or int64. They give the first best index, and NaN
  // beats every number. An empty Mean is NaN; an empty Max or Min is the type's lowest or highest value.
  enum class Kind : uint8_t { kSum, kMean, kProduct, kMax, kMin, kArgMax, kArgMin };

  Kind kind;
};

// The inputs of MatMul, Conv and DepthwiseConv: output = activation(input * weights + bias).
//
// Weights with one scale carry it in their view's type. Otherwise they are plain integers, and kScales
// (float32 or float16) and kZeroPoints (of any real type, absent if all are 0) say what they stand for. The
// bias, one per output channel, has the output's compute type. Plain integer operands are summed with
// wrapping.
enum WeightedInput { kInput, kWeights, kBias, kScales, kZeroPoints, kWeightedInputCount };

// As an `input_block`: the whole input is first rounded to the type that `bytes_that_cover` its least and its
// greatest number. If there is no such type, it all becomes NaN. This is dynamic quantization.
inline constexpr int64_t kWholeInput = -1;

// [batch..., M, K] times [batch..., K, N] gives [batch..., M, N]. Batch axes are already broadcast, and
// there are none if the weights are one matrix and strides allow the rows to merge. K may be 0.
// Scales and zero points are [blocks, N], for weights without batch axes.
struct MatMul {
  // How many consecutive k share a scale, or 0 if all do.
  int64_t block_size = 0;
  std::optional<Function> activation{};
  // If positive, each row of inputs is first rounded in blocks of this many. A block's scale is its largest
  // magnitude over 127, and each input becomes that times the whole number from -127 to 127 that is nearest
  // to input / scale. A block that is not all finite becomes NaN. See can_round_inputs.
  int64_t input_block = 0;
};

// Input [N,H,W,C], weights [O,KH,KW,C/groups], output [N,OH,OW,O]; scales and zero points are [O].
// Whatever lies outside the input is the real number 0.
struct Conv {
  Window rows{};
  Window columns{};
  int64_t groups = 1;
  // If set, input i and tap t meet at output i * stride + t * dilation - before, where `before` may be
  // negative, and `after` means nothing.
  bool transposed = false;
  std::optional<Function> activation{};
  // 0 or kWholeInput.
  int64_t input_block = 0;
};

// A Conv with one group per channel: the weights are [C,KH,KW,1].
struct DepthwiseConv {
  Window rows{};
  Window columns{};
  std::optional<Function> activation{};
};

// Input [N,H,W,C] and output [N,OH,OW,C]. A window may reach past `after`; those cells never count.
struct Pool {
  // kMax and kAverage ignore the padding; kAverageWithPadding counts it as zeros. A window with no cell
  // to count gives the lowest value for kMax and 0 for the others. kSum is only for float32.
  enum class Kind : uint8_t { kMax, kAverage, kAverageWithPadding, kSum };

  // One axis's factor of what an output's sum is divided by.
  static int64_t divisor(Kind kind, const Window& window, int64_t output, int64_t inputs) {
    if (kind == Kind::kSum) return 1;
    if (kind == Kind::kAverageWithPadding) return window.taps_before(output, inputs + window.after);
    return window.taps_before(output, inputs) - window.taps_before(output, 0);
  }

  bool averages() const { return kind == Kind::kAverage || kind == Kind::kAverageWithPadding; }

  Kind kind;
  Window rows{};
  Window columns{};
};

// Input [N,H,W,C] and output [N,OH,OW,C]: each output is a weighted sum of input rows and columns.
//
// Every mode and coordinate convention is in the tables, which are dense constants: int32 indices, all
// in range, and float32 weights, each [OH, taps] or [OW, taps]. Without weights there is one tap per
// axis and elements of any type are moved as they are.
struct Resize {
  enum Input { kData, kRowIndices, kColumnIndices, kRowWeights, kColumnWeights, kInputCount };
};

// Images [N, sizes..., C] and positions [N, P, axes] give [N, P, C], all in float32: each image's channels at
// each of its points. Cell i is centred on position i. Positions are clamped to 2^40, and NaN gives NaN.
struct Sample {
  enum Input { kData, kPositions, kInputCount };
  // Nearest rounds ties to even. Cubic is Keys' filter with a = -0.75.
  enum class Filter : uint8_t { kNearest, kLinear, kCubic };
  // What lies beyond an image. kReflect mirrors it about its last cell, and kSymmetric repeats that cell.
  enum class Outside : uint8_t { kZero, kEdge, kReflect, kSymmetric };

  // How many cells the filter reads along each axis.
  int taps() const { return 1 << static_cast<int>(filter); }

  Filter filter = Filter::kLinear;
  Outside outside = Outside::kZero;
};

// softmax(scale * x), or its logarithm, along the last axis. A row that is all -infinity gives NaN.
struct Softmax {
  float scale = 1;
  bool logarithm = false;
};

// (x - mean) / sqrt(variance + epsilon) * scale + bias, with the statistics taken over the last `axes`
// axes. The optional scale and bias are broadcast to the input's shape.
struct Norm {
  enum Input { kData, kScale, kShift, kInputCount };

  int axes = 1;
  float epsilon = 0;
  // If not set, the mean is taken to be 0, which makes this the RMS norm.
  bool centered = true;
};

// softmax(scale * query * key' + mask) * value, with query [batch..., S, D], key [batch..., T, D], value
// [batch..., T, E], an optional float mask [batch..., S, T], and output [batch..., S, E].
//
// The optional length and position are int32 or int64 [batch...]. Only the first `length` keys count, or all
// T. Query s stands at position + s, where the position is length - S unless it is given. Keys that a query
// does not see are not read for it, and a query that sees none gives zeros.
struct Attention {
  enum Input { kQuery, kKey, kValue, kMask, kLength, kPosition, kInputCount };

  // Positions and windows are clamped to this, which is beyond every size and cannot overflow.
  static constexpr int64_t kFar = int64_t{1} << 56;
  static constexpr float kHiding = -1e30F;

  float scale = 1;
  // Whether a query sees no key that comes after its own place.
  bool causal = false;
  // If positive, a query sees no key that comes this many places before its own, or more.
  int64_t window = 0;
  // Whether a mask of kHiding or less takes the score's place. Added, it would not hide a NaN or an infinity.
  bool mask_hides = false;
};

// One direction of a recurrent layer. The product with the input is a MatMul of its own, done for all
// time steps at once. With x for one step of kGates, and R for kRecurrence split by gate:
//
//   kSimple  h = f(x + R h)
//   kGru     z, r = f(x + R h);  n = g(x + R (r h) + b), or g(x + r (R h + b)) if reset_after;
//            h = (1 - z) n + z h                                              (gates z, r, n)
//   kLstm    i, k = f(x + R h + p c);  c = k c + i g(x + R h);  o = f(x + R h + p c);  h = o e(c)
//                                                         (gates input, keep, cell, output)
struct Recurrent {
  enum class Cell : uint8_t { kSimple, kGru, kLstm };
  enum Input {
    kGates,          // [T, B, gates * H]
    kRecurrence,     // [gates * H, H]
    kHiddenBias,     // Optional [H]: the GRU's b.
    kInitialHidden,  // Optional [B, H]; zeros if absent.
    kInitialCell,    // Likewise.
    kPeepholes,      // Optional [3, H]: the LSTM's p for input, keep and output.
    kLengths,        // Optional int32 [B], clamped to [0, T]. Past its length, a sequence's output is 0.
    kInputCount
  };
  // kSequence is [T, B, H] and the others [B, H]. kFinalCell is present for an LSTM only.
  enum Output { kSequence, kFinalHidden, kFinalCell, kOutputCount };

  Cell cell;
  // Whether each sequence runs from its last step to its first.
  bool reverse = false;
  bool reset_after = false;
  // If positive, limits on the size of each gate's argument and of the LSTM's new c.
  float gate_clip = 0;
  float cell_clip = 0;
  // f, g and e.
  std::array<Function, 3> activations{Opcode::kSigmoid, Opcode::kTanh, Opcode::kTanh};
};

// output[a,b,j,i] = data[a, b, n, i], where n comes from the int32 or int64 indices[a,b,j,i,:].
//
// Those are coordinates in `extents`, whose product is the size of axis n. A negative one counts from
// the end, and one out of range fails the run with kIndex. Where whole rows are gathered, the indices
// have stride 0 along i.
struct Gather {
  enum Input { kData, kIndices, kInputCount };

  Shape extents;
};

// The inverse of Gather: output[a,b,n,i] = combine(output[a,b,n,i], updates[a,b,j,i]), in order of j.
// Earlier commands have filled the output.
struct Scatter {
  enum Input { kUpdates, kIndices, kInputCount };

  Shape extents;
  // Add, Mul, Min or Max. Without one, the update replaces the element.
  std::optional<Opcode> combine{};
};

// A plain function on dense tensors, for custom operators and rare ones. It runs on the session's own
// thread and does not allocate: scratch space is one more output. Some of its outputs may be empty.
struct Host {
  std::string name;
  std::function<Status(std::span<const TensorView> inputs, std::span<const MutableTensorView> outputs)> run;
  // Whether equal inputs give equal outputs, so that planning may run it once on constants.
  bool pure = true;
};

struct Command {
  using Kind = std::variant<Copy, Elementwise, Reduce, MatMul, Conv, DepthwiseConv, Pool, Resize, Sample,
                            Softmax, Norm, Attention, Recurrent, Gather, Scatter, Host>;

  template <typename T>
  const T* as() const {
    return std::get_if<T>(&kind);
  }
  const View& output() const { return outputs.front(); }

  Kind kind;
  // As many as the kind lists, whether present or not.
  std::vector<View> inputs;
  std::vector<View> outputs;
  // The position in its graph of the node that it came from.
  int32_t node = -1;
  // Set if the user keeps that node in float32 whatever the session's precision.
  bool keep_float32 = false;
};

// Whether a command with these operands and this block size may have that input_block. The input and the
// output must be float32. For kWholeInput, the weights must be 8-bit and without blocks. Otherwise they may
// be 4-bit too, and the block is a multiple of 8 up to 256 that divides the weights' own.
bool can_round_inputs(const View& input, const View& weights, const View& output, int64_t block_size,
                      int64_t input_block);

// That of a MatMul or a Conv, and otherwise 0.
int64_t input_block_of(const Command& command);

// "Conv", "Elementwise" and so on.
std::string_view kind_name(const Command& command);
// One line: the outputs, the kind with its settings, and the inputs.
std::string describe(const Command& command);
uint64_t multiply_adds(const Command& command);

}  // namespace linnet
