# shellcheck shell=bash
# Trained, full-size models against ONNX Runtime. Downloads them from Hugging Face.
source .ci/common.sh
need_python whole-models
need_models large
need_models trained
need_packages time
build release linnet_cli linnet_repeat
build/venv-whole-models/bin/pytest test/oracle/whole_models
./dev compare --accuracy --peers
