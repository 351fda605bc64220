# shellcheck shell=bash
# A user's project that fetches the last commit by its git URL and builds the runtime alone.
source .ci/common.sh
need_packages git
build release linnet_cli
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cp -r test/package/consumer "$scratch"
cmake -S "$scratch/consumer" -B "$scratch/build" -G Ninja -DLINNET_BUILD_CONVERT=OFF \
  -DLINNET_GIT_URL="file://$PWD" -DLINNET_GIT_TAG="$(git rev-parse HEAD)" >/dev/null
cmake --build "$scratch/build" --parallel "$(nproc)"
build/release/bin/linnet convert examples/digits/digits.tflite -o "$scratch/digits.lnn"
"$scratch/build/classify" "$scratch/digits.lnn"

cmake --install "$scratch/build" --prefix "$scratch/installed"
if [[ -e $scratch/installed ]]; then
  echo "Linnet added install rules to the project that includes it" >&2
  exit 1
fi
