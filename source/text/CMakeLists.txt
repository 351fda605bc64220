include(${PROJECT_SOURCE_DIR}/cmake/unicode.cmake)

find_path(LINNET_NLOHMANN_INCLUDE_DIR nlohmann/json.hpp
  PATHS ${host_prefixes} PATH_SUFFIXES include NO_CMAKE_FIND_ROOT_PATH)
if(NOT LINNET_NLOHMANN_INCLUDE_DIR)
  linnet_fetch(linnet_nlohmann https://github.com/nlohmann/json.git v3.11.2)
  set(LINNET_NLOHMANN_INCLUDE_DIR ${linnet_nlohmann_SOURCE_DIR}/include)
endif()
file(CREATE_LINK ${LINNET_NLOHMANN_INCLUDE_DIR}/nlohmann ${PROJECT_BINARY_DIR}/generated/nlohmann SYMBOLIC)

linnet_add_library(text)
linnet_add_folders(linnet_text . template ${PROJECT_SOURCE_DIR}/source/c_api/text)
target_compile_options(linnet_text PRIVATE -fno-exceptions -fno-rtti)
target_compile_definitions(linnet_text PRIVATE nlohmann=linnet_nlohmann) # As linnet_configure explains.
target_link_libraries(linnet_text PUBLIC linnet_runtime)
