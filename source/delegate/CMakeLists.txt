# liblinnet_delegate holds its own copy of the libraries and exports only TFLite's two entry points.
add_library(linnet_delegate SHARED)
linnet_configure(linnet_delegate)
linnet_add_folders(linnet_delegate .)
target_compile_options(linnet_delegate PRIVATE -fno-rtti)
target_link_libraries(linnet_delegate PRIVATE linnet_convert linnet_backends)

if(APPLE)
  target_link_options(linnet_delegate PRIVATE "LINKER:-dead_strip,-exported_symbol,_tflite_plugin_*")
else()
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_options(linnet_delegate PRIVATE LINKER:--gc-sections,--version-script=${exports})
  set_target_properties(linnet_delegate PROPERTIES LINK_DEPENDS ${exports})
endif()
