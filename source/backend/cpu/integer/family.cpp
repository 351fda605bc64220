#include "backend/cpu/family.h"

namespace linnet::cpu {

bool integer_accepts(const Command& /*command*/, const CommandList& /*list*/) { return false; }

Status compile_integer(Schedule& schedule, int32_t position) {
  return fail(ErrorCode::kUnsupported, "no integer kernel takes {}", kind_name(schedule.command(position)));
}

}  // namespace linnet::cpu
