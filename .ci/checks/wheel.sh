# shellcheck shell=bash
# Builds a wheel from the last commit by its git URL, and runs the examples in a clean environment.
source .ci/common.sh
need_toolchain
need_packages git python3-dev python3-venv ca-certificates
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

python3 -m venv "$scratch/venv"
"$scratch/venv/bin/pip" wheel --quiet --no-deps --wheel-dir "$scratch" "git+file://$PWD@$(git rev-parse HEAD)"
"$scratch/venv/bin/pip" install --quiet "$scratch"/linnet_runtime-*.whl pillow huggingface-hub==2.8.0 tokenizers==1.0.0
"$scratch/venv/bin/python" examples/python/classify.py | grep '^seven'
"$scratch/venv/bin/python" examples/python/rank_sentences.py | sed -n 1p | grep Linnets
"$scratch/venv/bin/python" examples/python/speak.py "$scratch/speech.wav" | grep '^Wrote [1-3]\.'
