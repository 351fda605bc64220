# shellcheck shell=bash
# The tests of the thread pool and of sessions under ThreadSanitizer.
source .ci/common.sh
build tsan test_base test_session
ctest --preset tsan
