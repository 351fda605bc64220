// The instruction sets that the CPU backend has kernels for.
#pragma once

#include <linnet/result.h>

#include <string_view>
#include <vector>

#include "backend/cpu/kernels/table.h"

namespace linnet::cpu {

// The names of those that this machine runs, from "baseline" to the best.
std::vector<std::string_view> available_isas();

// The best that this machine runs, up to `cap` if that is not empty. An unknown name is an error.
Result<std::string_view> choose_isa(std::string_view cap);

// The same choice, as kernel tables take it.
Result<Isa> select_isa(std::string_view cap);
std::string_view isa_name(Isa isa);

}  // namespace linnet::cpu
