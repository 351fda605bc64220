# A user's project that knows no C++, which .ci/checks/package.sh builds outside the checkout.
cmake_minimum_required(VERSION 3.25)
project(c_consumer LANGUAGES C)

find_package(linnet 0.1 REQUIRED)
add_executable(classify classify.c)
set_target_properties(classify PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(classify PRIVATE linnet::runtime)
