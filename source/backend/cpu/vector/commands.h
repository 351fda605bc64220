// The vector family's translation of each kind of command, and the staging that they share.
#pragma once

#include "backend/cpu/schedule.h"

namespace linnet::cpu {

// One command on its way to being steps, all of which run at its own time.
class Lowering {
 public:
  Lowering(Schedule& owner, int32_t position)
      : schedule(owner), command(owner.command(position)), position_(position) {}

  int32_t position() const { return position_; }
  Isa isa() const { return schedule.isa(); }
  int threads() const { return schedule.threads(); }
  CommandList& list() const { return schedule.list(); }

  void add(std::unique_ptr<Step> step) const;

  // Each gives the view itself if it is absent or `suitable`, and otherwise stands a dense temporary of the
  // same type in its place.
  View input(const View& view, bool suitable) const;
  View output(const View& view, bool suitable) const;
  // Likewise, but they also stand in for a view that is not float32.
  View float_input(const View& view, bool suitable) const;
  View float_output(const View& view, bool suitable) const;
  // For kernels that take any layout: a float32 temporary in the view's own order, if it has another type.
  View float_input(const View& view) const;
  View float_output(const View& view) const;

  Schedule& schedule;
  const Command& command;

 private:
  int32_t position_;
};

// Whether neighbours along an axis are neighbours in memory.
inline bool is_consecutive(const View& view, int axis) {
  return !view.present() || view.size(axis) <= 1 || view.stride(axis) == 1;
}

void lower_reduce(const Lowering& lowering, Reduce::Kind kind, const View& input, const View& output);
void lower_softmax(const Lowering& lowering, const Softmax& softmax);
void lower_norm(const Lowering& lowering, const Norm& norm);
Status lower_pool(const Lowering& lowering, const Pool& pool);
void lower_resize(const Lowering& lowering);
void lower_gather(const Lowering& lowering, const Gather& gather);
void lower_scatter(const Lowering& lowering, const Scatter& scatter);
void lower_attention(const Lowering& lowering, const Attention& attention);
Status lower_recurrent(const Lowering& lowering, const Recurrent& recurrent);

}  // namespace linnet::cpu
