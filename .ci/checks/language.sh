# shellcheck shell=bash
# Language models beside transformers and llama.cpp. Downloads SmolLM2 from Hugging Face.
source .ci/common.sh
need_python export
need_llama_cpp
build release linnet_cli
build/venv-export/bin/python -m pytest -s test/oracle/language_peers
