# shellcheck shell=bash
# Truncated and byte-flipped copies of the bundled model, of small language models, and of the corner cases if they lie
# beside the checkout.
source .ci/common.sh
need_packages python3 util-linux
need_python test
build release linnet_cli
build/venv-test/bin/python test/fuzz/language_seeds.py build/damage
shopt -s nullglob
python3 test/fuzz/damage.py build/release/bin/linnet examples/digits build/damage/*/ ../shared/cases/*/
