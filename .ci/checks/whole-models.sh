# shellcheck shell=bash
# Trained, full-size models against ONNX Runtime. Downloads them from Hugging Face.
source .ci/common.sh
need_python test
need_models large
need_models trained
build release linnet_cli
build/venv-test/bin/pytest test/oracle/whole_models
