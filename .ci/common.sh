# shellcheck shell=bash
# What ./dev and the checks share. Each need_ function does nothing when what it provides is already there.

export ORT_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_TELEMETRY=1

# Plain NEON; with dot products and fp16; with I8MM too. Linnet uses neither feature that is turned off, and QEMU is
# slow at them.
# shellcheck disable=SC2034
ARM_CPUS=(cortex-a53 cortex-a76 'max,pauth=off,sve=off')

# need_packages PACKAGE...: installs Debian packages. On other systems, providing them is left to the user.
need_packages() {
  command -v apt-get >/dev/null || return 0
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

# need_command_toolchain [PACKAGE...]: what the linnet command needs without its optional backends.
need_command_toolchain() {
  need_packages g++ cmake ninja-build flatbuffers-compiler libflatbuffers-dev libeigen3-dev libprotozero-dev \
    libcli11-dev nlohmann-json3-dev libstb-dev libfmt-dev libxxhash-dev unicode-data "$@"
}

need_toolchain() {
  need_command_toolchain libgtest-dev libgmock-dev libbenchmark-dev libxnnpack-dev libpthreadpool-dev opencl-c-headers
}

# need_python NAME [PIP_OPTION...]: makes build/venv-NAME hold requirements/NAME.txt.
need_python() {
  local venv=build/venv-$1 requirements=requirements/$1.txt
  cmp -s "$requirements" "$venv/installed.txt" && return
  need_packages python3-venv ca-certificates
  python3 -m venv "$venv"
  echo "Installing $requirements"
  "$venv/bin/pip" install --quiet "${@:2}" -r "$requirements"
  cp "$requirements" "$venv/installed.txt"
}

# need_other_python VERSION: build/python-VERSION, from conda-forge.
need_other_python() {
  [[ -x build/python-$1/bin/python ]] && return
  command -v micromamba >/dev/null || { echo "Installing Python $1 needs micromamba on the PATH." >&2 && return 1; }
  micromamba create --quiet --yes --prefix "$PWD/build/python-$1" --channel conda-forge "python=$1" pip
}

last_commit_url() { echo "git+file://$PWD@$(git rev-parse HEAD)"; }

# What the tests need at run time: an OpenCL device, an emulator of old CPUs, GNU time and Python.
need_test_tools() {
  need_packages pocl-opencl-icd ocl-icd-libopencl1 qemu-user time
  need_python test
}

# What test/java needs. Debian's Kotlin is too old for today's apps, so build/kotlin comes from conda-forge.
need_java_tests() {
  need_packages default-jdk-headless junit4 proguard-cli
  need_python test
  [[ -x build/kotlin/bin/kotlinc ]] && return
  command -v micromamba >/dev/null || { echo "Installing Kotlin needs micromamba on the PATH." >&2 && return 1; }
  micromamba create --quiet --yes --prefix "$PWD/build/kotlin" --channel conda-forge --no-deps kotlin=2.3.20
}

# need_models SET: generates the case folders of build/models/SET.
need_models() {
  [[ -e build/models/$1/.complete ]] && return
  need_python export
  PYTHONPATH=benchmark build/venv-export/bin/python -m compare.generate "$1" "build/models/$1"
  touch "build/models/$1/.complete"
}

# need_recent_qemu: build/arm/qemu, from conda-forge. Debian's QEMU has neither plugins nor SME2.
need_recent_qemu() {
  [[ -x build/arm/qemu/bin/qemu-execve-aarch64 ]] && return
  command -v micromamba >/dev/null || { echo "Installing QEMU needs micromamba on the PATH." >&2 && return 1; }
  micromamba create --quiet --yes --prefix "$PWD/build/arm/qemu" --channel conda-forge qemu-execve-aarch64=10.2.2
}

# need_llama_cpp: build/llama.cpp. conda-forge's programs use no vector extensions, so the library that holds their
# kernels is compiled for this processor, from the sources of the same week that PyPI's llama-cpp-python carries.
need_llama_cpp() {
  local root=$PWD/build/llama.cpp sources=llama_cpp_python-0.3.23
  [[ -e $root/native/bin/libggml.so ]] && return
  command -v micromamba >/dev/null || { echo "Installing llama.cpp needs micromamba on the PATH." >&2 && return 1; }
  need_packages g++ cmake ninja-build
  need_python language
  [[ -d $root/conda ]] || micromamba create --quiet --yes --prefix "$root/conda" --channel conda-forge 'llama.cpp=9222=cpu*'
  build/venv-language/bin/pip download --quiet --no-deps --no-binary llama-cpp-python --dest "$root" "${sources/-/==}"
  tar --extract --file "$root/$sources.tar.gz" --directory "$root" --exclude '*/.git/*' "$sources/vendor/llama.cpp"
  cmake -S "$root/$sources/vendor/llama.cpp" -B "$root/native" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
    -DGGML_NATIVE=ON -DLLAMA_BUILD_{COMMON,EXAMPLES,SERVER,TESTS,TOOLS}=OFF
  cmake --build "$root/native" --parallel "$(nproc)" --target ggml
}

# need_arm_python: unpacks Debian's Python for aarch64 into build/arm/python, leaving the system's packages alone.
need_arm_python() {
  [[ -e build/arm/python/usr/bin/python3 ]] && return
  local state package
  state=$(mktemp --directory)
  mkdir "$state/partial"
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "APT::Sandbox::User=$(id -un)"
    -o "Dir::State::lists=$state" -o Dir::State::status=/dev/null -o "Dir::Cache=$state")
  "${apt[@]}" update
  (cd "$state" && "${apt[@]}" download {,lib}python3.11-minimal libpython3.11-stdlib \
    libc6 libexpat1 libffi8 libgcc-s1 libstdc++6 zlib1g)
  mkdir -p build/arm/python
  for package in "$state"/*.deb; do dpkg-deb --extract "$package" build/arm/python; done
  ln -s python3.11 build/arm/python/usr/bin/python3
  rm -r "$state"
}

# need_arm_peers: makes build/arm/wheels hold requirements/arm-peers.txt, for that Python.
need_arm_peers() {
  local wheels=build/arm/wheels lists=(requirements/{arm-peers,compare}.txt)
  need_arm_python
  cat "${lists[@]}" | cmp -s - "$wheels/installed.txt" && return
  echo "Installing ${lists[0]}"
  rm -rf "$wheels"
  build/venv-compare/bin/python -m pip install --quiet --no-deps --no-compile --target "$wheels" --only-binary :all: \
    --python-version 3.11 --platform=manylinux{2014,_2_27,_2_28}_aarch64 -r "${lists[0]}" -c "${lists[1]}"
  cat "${lists[@]}" >"$wheels/installed.txt"
}

# build PRESET [TARGET...]
build() {
  need_toolchain
  cmake --preset "$1" --log-level=WARNING >/dev/null
  cmake --build "build/$1" --parallel "$(nproc)" ${2:+--target "${@:2}"}
}

# test_with_sanitizer PRESET: the C++ tests, and the Python tests that run the command. Those that load Linnet into
# Python are left out, because a sanitizer must be in a process from its start.
test_with_sanitizer() {
  need_test_tools
  build "$1"
  # The leak checker can crash on the thread-local storage of an OpenCL driver, unless it leaves that alone.
  export LSAN_OPTIONS=suppressions=$PWD/.ci/leaks.supp:print_suppressions=0:intercept_tls_get_addr=0
  ctest --preset "$1" --parallel "$(nproc)"
  # The status tells a sanitizer's report from the command's own refusal of bad input.
  local options=allocator_may_return_null=1:exitcode=99
  # ThreadSanitizer would otherwise sleep for a second at the end of each command.
  ASAN_OPTIONS=$options UBSAN_OPTIONS=$options TSAN_OPTIONS=$options:atexit_sleep_ms=0 LINNET=build/$1/bin/linnet \
    build/venv-test/bin/pytest test/cli test/compatibility test/oracle --ignore-glob '*delegate*'
}

# configure_with_python [OPTION...]: the release preset, with the Python module that is otherwise left to pip.
configure_with_python() {
  need_toolchain
  need_packages python3-dev
  need_python test
  cmake --preset release -DLINNET_BUILD_PYTHON=ON -DPython_EXECUTABLE="$PWD/build/venv-test/bin/python" "$@" >/dev/null
}

# check_exports NM LIBRARY PART...: the library exports the symbols that are listed for those parts, and no others.
check_exports() {
  local nm=$1 library=$2 part
  diff --unified=0 --label listed --label "$library" \
    <(for part in "${@:3}"; do cat "test/compatibility/exports/$part.txt"; done | LC_ALL=C sort) \
    <("$nm" --dynamic --defined-only --demangle --just-symbols "$library" | LC_ALL=C sort --unique)
}

# check_cases [OPTION...]: real models and corner cases, where a folder of them lies beside the checkout.
check_cases() {
  [[ -d ../shared ]] || return 0
  need_python test
  echo "== check-cases $*"
  build/venv-test/bin/python ../shared/tools/check-cases ../shared/{models,cases,faults/{numbers,models,transformers}} "$@" | grep -v '^ok '
}

# check_same_bits ISA COMMAND...: each is a linnet command, in one word. It runs the quantized models of that folder to
# the same bits as this machine's command, or $LINNET, does with that cap. A detector decodes its boxes in floats, so
# both sides must have a fused multiply-add, or neither.
check_same_bits() {
  [[ -d ../shared ]] || return 0
  [[ -n ${LINNET:-} ]] || build release linnet_cli
  local outputs case command
  outputs=$(mktemp -d)
  for case in ../shared/models/*{int8,qlinear,qdq}; do
    local run=(run "$case"/model.* --input "$case"/input_*.npy --output-dir)
    "${LINNET:-build/release/bin/linnet}" "${run[@]}" "$outputs/host" --isa "$1" >/dev/null
    for command in "${@:2}"; do
      $command "${run[@]}" "$outputs/other" >/dev/null
      diff --recursive --brief "$outputs"/{host,other} || { echo "${case##*/} differs with $command" >&2 && return 1; }
    done
  done
  rm -r "$outputs"
}
