#include "backend/cpu/family.h"

#include "backend/cpu/integer/commands.h"

namespace linnet::cpu {

bool integer_accepts(const Command& command, const CommandList& list) {
  using namespace integer;
  return product_accepts(command, list) || compressed_accepts(command, list) ||
         table_accepts(command, list) || arithmetic_accepts(command) || pool_accepts(command) ||
         resize_accepts(command) || softmax_accepts(command);
}

Status compile_integer(Schedule& schedule, int32_t position) {
  const Lowering lowering(schedule, position);
  const Command& command = lowering.command;
  const CommandList& list = schedule.list();
  if (integer::product_accepts(command, list)) {
    if (integer::depthwise_accepts(command, list)) return integer::lower_depthwise(lowering);
    return integer::winograd_pays(lowering) ? integer::lower_winograd(lowering)
                                            : integer::lower_product(lowering);
  }
  if (integer::compressed_accepts(command, list)) return integer::lower_compressed(lowering);
  if (integer::table_accepts(command, list)) return integer::compile_table(schedule, position);
  if (integer::pool_accepts(command)) return integer::lower_pool(lowering);
  if (integer::arithmetic_accepts(command)) integer::lower_arithmetic(lowering);
  if (integer::resize_accepts(command)) integer::lower_resize(lowering);
  if (integer::softmax_accepts(command)) integer::lower_softmax(lowering);
  return {};
}

}  // namespace linnet::cpu
