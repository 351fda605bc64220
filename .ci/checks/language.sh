# shellcheck shell=bash
# Language models beside transformers and llama.cpp. Downloads SmolLM2 from Hugging Face.
source .ci/common.sh
need_python export
need_llama_cpp
# shellcheck disable=SC2119
configure_with_python
build release linnet_cli linnet_python
build/venv-export/bin/python -m pytest -s test/oracle/language_peers
