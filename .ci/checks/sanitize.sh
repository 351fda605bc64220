# shellcheck shell=bash
# The tests under AddressSanitizer and UndefinedBehaviorSanitizer.
source .ci/common.sh
test_with_sanitizer sanitize
