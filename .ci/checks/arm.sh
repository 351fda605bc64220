# shellcheck shell=bash
# The aarch64 build, its size, and its tests and cases on three emulated CPUs.
source .ci/common.sh
./dev test-arm
for cpu in cortex-a53 cortex-a76 max,pauth=off; do
  check_cases --linnet "qemu-aarch64 -cpu $cpu build/aarch64/bin/linnet"
done
