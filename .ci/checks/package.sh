# shellcheck shell=bash
# A user's C++ and C programs, outside the checkout, against the static and the shared package: installed and unpacked
# from the archive, through find_package and through pkg-config.
source .ci/common.sh
need_packages pkgconf
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r test/package/* "$scratch"
tflite=examples/digits/digits.tflite

check_prefix() {
  local prefix=$1 out=$1-builds project flags
  echo "Checking $(basename "$prefix")"
  "$prefix/bin/linnet" convert $tflite -o "$scratch/digits.lnn"
  for project in consumer c_consumer; do
    cmake -S "$scratch/$project" -B "$out/$project" -G Ninja -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
    cmake --build "$out/$project"
    "$out/$project/classify" "$scratch/digits.lnn"
  done
  "$out/consumer/import" $tflite

  read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkgconf --cflags --libs linnet)
  c++ -std=c++20 -DWITH_CONVERT "$scratch/consumer/classify.cpp" "${flags[@]}" -o "$out/by-pkg-config"
  LD_LIBRARY_PATH=$prefix/lib "$out/by-pkg-config" $tflite
  cc -std=c99 "$scratch/c_consumer/classify.c" "${flags[@]}" -o "$out/by-pkg-config"
  LD_LIBRARY_PATH=$prefix/lib "$out/by-pkg-config" "$scratch/digits.lnn"
}

build release linnet_cli linnet_delegate
build shared
ctest --test-dir build/shared --output-on-failure --no-tests=error # the examples, on liblinnet.so

for preset in release shared; do
  cmake --install build/$preset --prefix "$scratch/$preset-installed" >/dev/null
  check_prefix "$scratch/$preset-installed"

  cpack --config build/$preset/CPackConfig.cmake -B "$scratch/$preset-archive" >/dev/null
  mkdir "$scratch/$preset-unpacked"
  tar -xf "$scratch/$preset-archive"/linnet-*.tar.gz --strip-components=1 -C "$scratch/$preset-unpacked"
  check_prefix "$scratch/$preset-unpacked"
done

check_exports nm build/shared/lib/liblinnet.so runtime text convert opencl xnnpack
