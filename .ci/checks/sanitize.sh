# shellcheck shell=bash
# The C++ tests and the command line's tests under AddressSanitizer and UndefinedBehaviorSanitizer.
source .ci/common.sh
need_test_tools
build sanitize
ctest --preset sanitize --parallel "$(nproc)"
# The status tells a sanitizer's report from the command's own refusal of bad input.
ASAN_OPTIONS=allocator_may_return_null=1:exitcode=99 UBSAN_OPTIONS=exitcode=99 LINNET=build/sanitize/bin/linnet \
  build/venv-test/bin/pytest test/cli
