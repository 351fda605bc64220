find_package(GTest REQUIRED)

# Tests derive from the runtime's interfaces, so they do without RTTI as it does. They are not
# optimised, because compiling them costs more than running them.
add_library(test_support STATIC)
linnet_configure(test_support)
linnet_add_folders(test_support support)
target_compile_options(test_support PUBLIC -fno-rtti -O0)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC linnet_convert GTest::gmock GTest::gtest_main)

# Builds the tests in `folder` into one executable, linked with the libraries that follow.
function(linnet_add_test_folder folder)
  string(REPLACE / _ name test_${folder})
  add_executable(${name})
  linnet_configure(${name})
  linnet_add_folders(${name} ${folder})
  target_link_libraries(${name} PRIVATE test_support ${ARGN})
  add_test(NAME ${folder} COMMAND ${name})
endfunction()

linnet_add_test_folder(base)
linnet_add_test_folder(backend/reference)
linnet_add_test_folder(ops linnet_backends)
foreach(backend IN ITEMS opencl xnnpack)
  if(TARGET linnet_${backend})
    linnet_add_test_folder(backend/${backend} linnet_${backend})
  endif()
endforeach()
linnet_add_test_folder(geometry)
linnet_add_test_folder(session)
linnet_add_test_folder(convert/simplify)
linnet_add_test_folder(backend/cpu/vector)

get_property(kernel_objects GLOBAL PROPERTY LINNET_KERNEL_OBJECTS)
add_test(NAME backend/cpu/exports
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} "-DOBJECTS=${kernel_objects}"
    -P ${CMAKE_CURRENT_SOURCE_DIR}/backend/cpu/exports.cmake)
linnet_add_test_folder(backend/cpu/dense)
linnet_add_test_folder(backend/cpu/integer)
linnet_add_test_folder(format)
linnet_add_test_folder(convert)
set_property(SOURCE convert/operators_page_test.cpp
  PROPERTY COMPILE_DEFINITIONS LINNET_OPERATORS_PAGE="${PROJECT_SOURCE_DIR}/docs/operators.md")
linnet_add_test_folder(convert/builder)
linnet_add_test_folder(c_api)
target_include_directories(test_base SYSTEM PRIVATE ${LINNET_EIGEN_INCLUDE_DIR})
if(LINNET_BUILD_CLI)
  linnet_add_test_folder(cli linnet_cli_parts)
endif()
add_subdirectory(compatibility)
