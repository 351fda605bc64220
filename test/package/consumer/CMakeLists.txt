# A user's project, which .ci/checks/package.sh builds outside the checkout in each way of getting Linnet.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(LINNET_GIT_URL)
  get_directory_property(options_before COMPILE_OPTIONS)
  set(before "${CMAKE_BUILD_TYPE} ${CMAKE_CXX_FLAGS} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${options_before}")

  include(FetchContent)
  FetchContent_Declare(linnet GIT_REPOSITORY ${LINNET_GIT_URL} GIT_TAG ${LINNET_GIT_TAG})
  FetchContent_MakeAvailable(linnet)

  get_directory_property(options_after COMPILE_OPTIONS)
  set(after "${CMAKE_BUILD_TYPE} ${CMAKE_CXX_FLAGS} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${options_after}")
  if(NOT before STREQUAL after OR TARGET linnet_cli OR TARGET test_support OR DEFINED CPACK_GENERATOR)
    message(FATAL_ERROR "Linnet changed the project that includes it.")
  endif()
else()
  find_package(linnet 0.1 REQUIRED COMPONENTS runtime)
endif()

add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE linnet::runtime)

if(TARGET linnet::convert)
  add_executable(import classify.cpp)
  target_compile_definitions(import PRIVATE WITH_CONVERT)
  target_link_libraries(import PRIVATE linnet::convert)
endif()
