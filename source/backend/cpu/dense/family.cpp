#include "backend/cpu/family.h"

namespace linnet::cpu {

bool dense_accepts(const Command& /*command*/, const CommandList& /*list*/) { return false; }

Status compile_dense(Schedule& schedule, int32_t position) {
  return fail(ErrorCode::kUnsupported, "no dense kernel takes {}", kind_name(schedule.command(position)));
}

}  // namespace linnet::cpu
