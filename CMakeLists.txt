cmake_minimum_required(VERSION 3.25)
project(linnet VERSION 0.1.0 DESCRIPTION "An embeddable inference runtime" LANGUAGES CXX)

option(LINNET_BUILD_CONVERT "Build linnet::convert: the importers, the builder and the quantizer" ON)
option(LINNET_BUILD_CLI "Build the linnet command" ${PROJECT_IS_TOP_LEVEL})
option(LINNET_BUILD_DELEGATE "Build the TFLite delegate" ${PROJECT_IS_TOP_LEVEL})
option(LINNET_BUILD_OPENCL "Build linnet::opencl, if the OpenCL headers are found" ${PROJECT_IS_TOP_LEVEL})
option(LINNET_BUILD_XNNPACK "Build linnet::xnnpack, if XNNPACK is found" ${PROJECT_IS_TOP_LEVEL})
option(LINNET_BUILD_SHARED_RUNTIME "In a static build, also build liblinnet with the runtime alone" OFF)
option(LINNET_BUILD_TESTS "Build the tests" OFF)
option(LINNET_BUILD_FUZZERS "Build the fuzzers, as the fuzz preset does" OFF)
option(LINNET_BUILD_BENCHMARKS "Build the kernel benchmarks" OFF)
option(LINNET_BUILD_EXAMPLES "Build the examples" OFF)
option(LINNET_BUILD_PYTHON "Build the Python module, as pip does" OFF)
option(LINNET_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(LINNET_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The type of build" FORCE)
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(cmake/targets.cmake)
include(cmake/dependencies.cmake)
include(cmake/schemas.cmake)
include(cmake/kernels.cmake)
if(BUILD_SHARED_LIBS OR LINNET_BUILD_SHARED_RUNTIME)
  include(cmake/shared.cmake)
endif()

add_subdirectory(source)

if(LINNET_BUILD_PYTHON)
  add_subdirectory(source/python)
endif()

if(LINNET_INSTALL)
  include(cmake/install.cmake)
endif()

if(LINNET_BUILD_TESTS OR LINNET_BUILD_EXAMPLES)
  enable_language(C)
  enable_testing()
endif()

if(LINNET_BUILD_TESTS)
  add_subdirectory(test)
endif()

if(LINNET_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()

if(LINNET_BUILD_BENCHMARKS)
  add_subdirectory(benchmark/kernels)
  add_subdirectory(benchmark/scaling)
endif()

if(LINNET_BUILD_FUZZERS)
  add_subdirectory(test/fuzz)
endif()
