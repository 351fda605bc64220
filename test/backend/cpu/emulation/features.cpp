// Claims every x86 feature. The linker's --wrap puts it in the place of cpu_features().

#include "base/cpu.h"

const linnet::CpuFeatures& all_features() asm("__wrap__ZN6linnet12cpu_featuresEv");

const linnet::CpuFeatures& all_features() {
  static constexpr linnet::CpuFeatures kAll{
      .avx2 = true, .avx_vnni = true, .avx512 = true, .avx512_vnni = true};
  return kAll;
}
