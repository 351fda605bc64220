cmake_minimum_required(VERSION 3.25)
project(linnet VERSION 0.1.0 DESCRIPTION "An embeddable inference runtime" LANGUAGES CXX)

option(LINNET_BUILD_CONVERT "Build linnet::convert: the importers, the builder and the quantizer" ON)
option(LINNET_BUILD_CLI "Build the linnet command" ${PROJECT_IS_TOP_LEVEL})
option(LINNET_BUILD_TESTS "Build the tests" OFF)
option(LINNET_BUILD_BENCHMARKS "Build the kernel benchmarks" OFF)
option(LINNET_BUILD_EXAMPLES "Build the examples" OFF)
option(LINNET_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(cmake/targets.cmake)
include(cmake/schemas.cmake)
include(cmake/kernels.cmake)

add_subdirectory(source)

if(LINNET_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
