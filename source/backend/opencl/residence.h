// Where the values of a run of commands lie in the device's arena, and which of them cross the border.
#pragma once

#include <map>

#include "backend/backend.h"

namespace linnet::opencl {

struct Residence {
  struct Slot {
    size_t offset = 0;
    size_t bytes = 0;
    // Whether float32 elements are stored as float16.
    bool half = false;
    // Whether it is copied to the device before the first command, and back after the last.
    bool uploaded = false;
    bool downloaded = false;
  };

  // For each buffer that the commands use, other than constants.
  std::map<BufferId, Slot> slots;
  size_t bytes = 0;
};

// `commands` are those of `run`, after fusion. With `half`, values that stay on the device may be float16.
Residence plan_residence(const CommandRun& run, std::span<const Command> commands, bool half);

}  // namespace linnet::opencl
