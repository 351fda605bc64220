# shellcheck shell=bash
# The AVX-512 and VNNI kernels on a machine with only AVX2, by emulating their intrinsics.
source .ci/common.sh
need_packages clang-19
tests=(test_backend_cpu_vector test_backend_cpu_dense test_backend_cpu_integer)
build release linnet_cli "${tests[@]}"

out=$PWD/build/emulated
mkdir -p "$out"
rm -f "$out"/*.o
compile=(clang++-19 -std=c++20 -O1 -ffp-contract=off -fno-math-errno -fPIC -Iinclude -Isource -c)
"${compile[@]}" test/backend/cpu/emulation/features.cpp -o "$out/features.o"
for variant in vector/avx512 dense/avx512 integer/{avxvnni,avx512,avx512vnni}; do
  isa=${variant#*/}
  for file in source/backend/cpu/kernels/"${variant%/*}"/*.cpp; do
    "${compile[@]}" -mavx2 -mfma -mf16c -Wno-psabi -DLINNET_ISA="$isa" -DEMULATE_"$isa" \
      -include test/backend/cpu/emulation/intrinsics.h "$file" -o "$out/${variant/\//_}_${file##*/}.o"
  done
done

# Each program is linked again with these objects first, so that the library's own are never taken.
for program in linnet "${tests[@]}"; do
  link=$(ninja -C build/release -t commands "bin/$program" | tail -1)
  (cd build/release && eval "${link/ -o bin\// $out/*.o -Wl,--wrap=_ZN6linnet12cpu_featuresEv -o $out/}")
done
for program in "${tests[@]}"; do "$out/$program" --gtest_brief=1; done
for isa in avxvnni avx512 avx512vnni; do check_cases --linnet "$out/linnet" -- --isa $isa; done
