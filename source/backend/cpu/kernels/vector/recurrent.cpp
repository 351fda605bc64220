#include "backend/cpu/kernels/vector/recurrent.h"

#include "backend/cpu/kernels/vector/small_product.h"
#include "backend/cpu/simd/activate.h"

namespace linnet::cpu {
namespace {

constexpr int kPanelWidth = kRowVectors * kLanes;
constexpr int64_t kMostGates = 4;
// With fewer sequences, a strip would repeat more rows than it computes.
constexpr int64_t kLeastStripRows = 3;

enum Role { kF, kG, kE };
enum GruGate { kUpdate, kReset, kNew };
enum LstmGate { kInputGate, kKeepGate, kCellGate, kOutputGate };
enum Peephole { kInputPeephole, kKeepPeephole, kOutputPeephole };

[[gnu::noinline]] Vec unusual_activation(Vec x, float clip, const Activation& activation) {
  return activated(clamp(x, splat(-clip), splat(clip)), activation);
}

class Layer {
 public:
  explicit Layer(const RecurrentJob& job)
      : job_(job),
        padded_((job.size + kLanes - 1) / kLanes * kLanes),
        hidden_(job.scratch),
        cell_(hidden_ + job.batch * padded_),
        sums_(cell_ + job.batch * padded_) {}

  void run() const {
    for_each_vector([&](int64_t b, int64_t j) {
      store(hidden(b, j), read(job_.initial_hidden.data, b * job_.initial_hidden.batch_stride, j));
      store(cell(b, j), read(job_.initial_cell.data, b * job_.initial_cell.batch_stride, j));
    });
    for (int64_t turn = 0; turn < job_.times; ++turn) advance(turn);
    for_each_vector([&](int64_t b, int64_t j) {
      write(job_.final_hidden, b, 0, j, load(hidden(b, j)));
      write(job_.final_cell, b, 0, j, load(cell(b, j)));
    });
  }

 private:
  float* hidden(int64_t b, int64_t j) const { return hidden_ + b * padded_ + j; }
  // A GRU keeps its r h here.
  float* cell(int64_t b, int64_t j) const { return cell_ + b * padded_ + j; }
  float* sum(int64_t b, int gate, int64_t j) const { return sums_ + (b * kMostGates + gate) * padded_ + j; }

  LINNET_INLINE void for_each_vector(const auto& visit) const {
    for (int64_t b = 0; b < job_.batch; ++b) {
      for (int64_t j = 0; j < job_.size; j += kLanes) visit(b, j);
    }
  }

  LINNET_INLINE Vec read(const float* data, int64_t offset, int64_t j) const {
    return data == nullptr ? Vec{} : load_up_to(data + offset + j, job_.size - j);
  }

  LINNET_INLINE void write(const SequenceTensor& tensor, int64_t b, int64_t time, int64_t j, Vec v) const {
    if (tensor.data == nullptr) return;
    store_up_to(tensor.data + b * tensor.batch_stride + time * tensor.time_stride + j, v, job_.size - j);
  }

  // Where a sequence is in a turn, or -1 once it has ended.
  LINNET_INLINE int64_t time_of(int64_t b, int64_t turn) const {
    const int64_t length =
        job_.lengths == nullptr ? job_.times : smaller<int64_t>(job_.lengths[b], job_.times);
    if (turn >= length) return -1;
    return job_.reverse ? length - 1 - turn : turn;
  }

  LINNET_INLINE Vec given(int64_t b, int64_t time, int gate, int64_t j) const {
    const int64_t offset = b * job_.gates.batch_stride + time * job_.gates.time_stride + gate * job_.size;
    return load_up_to(job_.gates.data + offset + j, job_.size - j);
  }

  LINNET_INLINE Vec argument(int64_t b, int64_t time, int gate, int64_t j) const {
    return given(b, time, gate, j) + load(sum(b, gate, j));
  }

  template <Role kRole>
  LINNET_INLINE Vec apply(Vec x) const {
    if (job_.standard) [[likely]]
      return kRole == kF ? sigmoid(x) : tanh(x);
    return unusual_activation(x, kRole == kE ? kInfinity : job_.gate_clip, job_.activations[kRole]);
  }

  // Fills the sums of `gates` gates, from `first_gate` on. Every other turn takes the panels backwards, so
  // that it starts with those that are still in cache.
  [[gnu::noinline]] void multiply(int64_t turn, const float* state, const float* weights, int first_gate,
                                  int gates) const {
    const int64_t columns = gates * padded_;
    const int64_t last = rounded_up<kPanelWidth>(columns) - kPanelWidth;
    for (int64_t done = 0; done < columns; done += kPanelWidth) {
      const int64_t first = turn % 2 == 0 ? done : last - done;
      const int64_t used = smaller<int64_t>(kPanelWidth, columns - first);
      const int64_t width = (used + kStripWidth - 1) / kStripWidth * kStripWidth;
      SmallProduct product{state,
                           padded_,
                           1,
                           weights + first * job_.size,
                           width,
                           sum(0, first_gate, first),
                           kMostGates * padded_,
                           job_.size,
                           false};
      if (job_.batch < kLeastStripRows) {
        for (int64_t b = 0; b < job_.batch;
             ++b, product.left += padded_, product.result += product.result_stride) {
          multiply_row(product, width);
        }
        continue;
      }
      for (int64_t at = 0; at < width;
           at += kStripWidth, product.right += kStripWidth, product.result += kStripWidth) {
        multiply_strip(product, job_.batch);
      }
    }
  }

  LINNET_INLINE Vec next_gru(int64_t b, int64_t time, int64_t j) const {
    Vec recalled = load(sum(b, kNew, j)) + read(job_.hidden_bias, 0, j);
    if (job_.cell == RecurrentJob::kGruResetAfter) recalled *= apply<kF>(argument(b, time, kReset, j));
    const Vec update = apply<kF>(argument(b, time, kUpdate, j));
    return mul_add(1.0f - update, apply<kG>(given(b, time, kNew, j) + recalled), update * load(hidden(b, j)));
  }

  LINNET_INLINE Vec next_lstm(int64_t b, int64_t time, int64_t j) const {
    Vec c = load(cell(b, j));
    const auto peeking = [&](int gate, int peephole) {
      const Vec x = argument(b, time, gate, j);
      return job_.peepholes == nullptr ? x : mul_add(read(job_.peepholes, peephole * job_.size, j), c, x);
    };
    const Vec input = apply<kF>(peeking(kInputGate, kInputPeephole));
    const Vec keep = apply<kF>(peeking(kKeepGate, kKeepPeephole));
    c = mul_add(input, apply<kG>(argument(b, time, kCellGate, j)), keep * c);
    c = clamp(c, splat(-job_.cell_clip), splat(job_.cell_clip));
    store(cell(b, j), c);
    return apply<kF>(peeking(kOutputGate, kOutputPeephole)) * apply<kE>(c);
  }

  LINNET_INLINE void update_each(int64_t turn, const auto& next) const {
    for_each_vector([&](int64_t b, int64_t j) {
      const int64_t time = time_of(b, turn);
      if (time < 0) return write(job_.sequence, b, turn, j, Vec{});
      const Vec h = next(b, time, j);
      store(hidden(b, j), h);
      write(job_.sequence, b, time, j, h);
    });
  }

  LINNET_INLINE void advance(int64_t turn) const {
    multiply(turn, hidden_, job_.weights, 0, job_.cell);
    if (job_.cell == RecurrentJob::kSimple) {
      return update_each(turn, [&](int64_t b, int64_t time, int64_t j) {
        return unusual_activation(argument(b, time, 0, j), job_.gate_clip, job_.activations[kF]);
      });
    }
    if (job_.cell == RecurrentJob::kLstm) {
      return update_each(turn, [&](int64_t b, int64_t time, int64_t j) { return next_lstm(b, time, j); });
    }
    if (job_.cell == RecurrentJob::kGru) {
      for_each_vector([&](int64_t b, int64_t j) {
        const int64_t time = time_of(b, turn);
        if (time >= 0) store(cell(b, j), apply<kF>(argument(b, time, kReset, j)) * load(hidden(b, j)));
      });
      multiply(turn, cell_, job_.second_weights, kNew, 1);
    }
    update_each(turn, [&](int64_t b, int64_t time, int64_t j) { return next_gru(b, time, j); });
  }

  const RecurrentJob& job_;
  int64_t padded_;
  float* hidden_;
  float* cell_;
  float* sums_;
};

void run(const RecurrentJob& job) { Layer(job).run(); }

}  // namespace

LINNET_DEFINE_KERNELS(RecurrentKernels){
    .lanes = kLanes,
    .strip_width = kStripWidth,
    .panel_width = kPanelWidth,
    .run = run,
};

}  // namespace linnet::cpu
