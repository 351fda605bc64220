# libFuzzer targets, for the fuzz preset. .ci/checks/fuzz.sh runs them.

add_library(fuzz_support STATIC exercise.cpp)
linnet_configure(fuzz_support)
target_link_libraries(fuzz_support PUBLIC linnet_convert)
target_include_directories(fuzz_support PUBLIC ${PROJECT_SOURCE_DIR}/test)

add_custom_target(fuzzers)
foreach(name IN ITEMS cache gguf graph lnn npy onnx safetensors template tflite tokenizer)
  add_executable(fuzz_${name} ${name}.cpp)
  linnet_configure(fuzz_${name})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
set(cli ${PROJECT_SOURCE_DIR}/source/cli)
target_sources(fuzz_npy PRIVATE ${cli}/io/npy.cpp ${cli}/io/tensors.cpp ${cli}/support/console.cpp)
