#include "backend/opencl/residence.h"

#include <algorithm>

#include "base/data_types.h"
#include "base/gap_allocator.h"

namespace linnet::opencl {
namespace {

struct Use {
  size_t first = SIZE_MAX;
  size_t last = 0;
  size_t written_bytes = 0;
  // Whether the run needs what the buffer held before it.
  bool read_early = false;
  bool may_be_half = true;
};

std::map<BufferId, Use> find_uses(const CommandList& list, std::span<const Command> commands) {
  std::map<BufferId, Use> uses;
  for (size_t time = 0; time < commands.size(); ++time) {
    const Command& command = commands[time];
    const auto note = [&](const View& view) -> Use& {
      Use& use = uses[view.buffer];
      use.first = std::min(use.first, time);
      use.last = time;
      use.may_be_half &= view.type == ElementType(DataType::kFloat32) && !command.keep_float32;
      return use;
    };
    for (const View& view : command.inputs) {
      if (!view.present() || list.is_constant(view)) continue;
      Use& use = note(view);
      use.read_early |= use.written_bytes < list.buffer(view).bytes;
    }
    const View& output = command.output();
    note(output).written_bytes += byte_size(output.type.data, output.element_count());
  }
  return uses;
}

}  // namespace

Residence plan_residence(const CommandRun& run, std::span<const Command> commands, bool half) {
  Residence residence;
  std::vector<std::vector<Residence::Slot*>> starting(commands.size());
  std::vector<std::vector<Residence::Slot*>> ending(commands.size());
  for (const auto& [id, use] : find_uses(run.list, commands)) {
    Residence::Slot& slot = residence.slots[id];
    const size_t bytes = run.list.buffers()[id].bytes;
    const bool escapes = run.escapes(id);
    slot.half = half && use.may_be_half && !escapes;
    slot.bytes = slot.half ? bytes / 2 : bytes;
    // A buffer comes back whole, so one that is only partly written must first go over.
    slot.uploaded = escapes && (use.read_early || use.written_bytes < bytes);
    slot.downloaded = escapes && use.written_bytes > 0;
    starting[slot.uploaded ? 0 : use.first].push_back(&slot);
    if (!slot.downloaded) ending[use.last].push_back(&slot);
  }

  GapAllocator arena;
  for (size_t time = 0; time < commands.size(); ++time) {
    for (Residence::Slot* slot : starting[time]) slot->offset = arena.take(slot->bytes);
    for (const Residence::Slot* slot : ending[time]) arena.give_back(slot->offset, slot->bytes);
  }
  residence.bytes = arena.size();
  return residence;
}

}  // namespace linnet::opencl
