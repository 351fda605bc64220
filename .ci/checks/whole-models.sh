# shellcheck shell=bash
# Trained, full-size models against ONNX Runtime. Downloads them from Hugging Face.
source .ci/common.sh
need_python whole-models
need_models large
need_models trained
build release linnet_cli
build/venv-whole-models/bin/pytest test/oracle/whole_models
