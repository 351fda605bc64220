# shellcheck shell=bash
# Each fuzzer, from a fixed seed, for FUZZ_SECONDS. What it finds is left in build/fuzz/findings/.
source .ci/common.sh
need_packages clang-19 libclang-rt-19-dev llvm-19
need_python test
build release linnet_cli
build fuzz fuzzers
rm -rf build/fuzz/corpus
build/venv-test/bin/python test/fuzz/make_seeds.py build/release/bin/linnet build/fuzz/corpus
mkdir -p build/fuzz/findings
for corpus in build/fuzz/corpus/*; do
  name=$(basename "$corpus")
  "build/fuzz/bin/fuzz_$name" "$corpus" -seed=1 -max_total_time="${FUZZ_SECONDS:-30}" -timeout=30 \
    -artifact_prefix="build/fuzz/findings/$name-" -verbosity=0 -print_final_stats=1
done
