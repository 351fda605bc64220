#include "backend/cpu/isa.h"

#include <algorithm>
#include <array>

#include "base/cpu.h"
#include "base/status.h"

namespace linnet::cpu {
namespace {

#if defined(__x86_64__)
constexpr std::array<std::string_view, 6> kNames{"baseline", "avx2",       "avxvnni",
                                                 "avx512",   "avx512vnni", "amx"};

std::array<bool, kNames.size()> supported() {
  const CpuFeatures& cpu = cpu_features();
  const bool avx512 = cpu.avx2 && cpu.avx512;
  const bool vnni = avx512 && cpu.avx512_vnni;
  return {true, cpu.avx2, cpu.avx2 && cpu.avx_vnni, avx512, vnni, vnni && cpu.amx_int8};
}
#else
constexpr std::array<std::string_view, 3> kNames{"baseline", "dotprod", "i8mm"};

std::array<bool, kNames.size()> supported() {
  const CpuFeatures& cpu = cpu_features();
  return {true, cpu.arm_dot_product, cpu.arm_dot_product && cpu.arm_i8mm};
}
#endif

Error unknown_isa(std::string_view name) {
  std::string known;
  for (const std::string_view each : kNames) known.append(known.empty() ? "" : ", ").append(each);
  return fail(ErrorCode::kInvalidArgument, "unknown instruction set {}; use one of {}", Quoted{name}, known);
}

}  // namespace

std::string_view isa_name(Isa isa) { return kNames[static_cast<size_t>(isa)]; }

std::vector<std::string_view> available_isas() {
  std::vector<std::string_view> names;
  for (size_t index = 0; index < kNames.size(); ++index) {
    if (supported()[index]) names.push_back(kNames[index]);
  }
  return names;
}

Result<Isa> select_isa(std::string_view cap) {
  size_t index = cap.empty() ? kNames.size() - 1 : std::ranges::find(kNames, cap) - kNames.begin();
  if (index == kNames.size()) return unknown_isa(cap);
  while (!supported()[index]) --index;
  return static_cast<Isa>(index);
}

Result<std::string_view> choose_isa(std::string_view cap) {
  LINNET_ASSIGN(const Isa isa, select_isa(cap));
  return isa_name(isa);
}

}  // namespace linnet::cpu
