# shellcheck shell=bash
# The tests under ThreadSanitizer.
source .ci/common.sh
test_with_sanitizer tsan
