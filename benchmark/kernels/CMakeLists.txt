find_package(benchmark REQUIRED)

add_executable(linnet_benchmarks)
linnet_configure(linnet_benchmarks)
linnet_add_folders(linnet_benchmarks .)
linnet_add_kernels(linnet_benchmarks ${CMAKE_CURRENT_SOURCE_DIR}/peak ${LINNET_FLOAT_ISAS})
target_compile_options(linnet_benchmarks PRIVATE -fno-rtti)
target_link_libraries(linnet_benchmarks PRIVATE linnet_runtime benchmark::benchmark_main)

if(TARGET linnet_opencl)
  linnet_add_folders(linnet_benchmarks opencl)
  target_link_libraries(linnet_benchmarks PRIVATE linnet_opencl)
endif()
