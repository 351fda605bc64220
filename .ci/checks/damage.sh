# shellcheck shell=bash
# Truncated and byte-flipped copies of the bundled model, and of the corner cases if they lie beside the checkout.
source .ci/common.sh
need_packages python3 util-linux
build release linnet_cli
shopt -s nullglob
python3 test/fuzz/damage.py build/release/bin/linnet examples/digits ../shared/cases/*/
