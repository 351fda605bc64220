# Turns the FlatBuffers schemas in schema/ into headers under generated/schema/.

file(GLOB schemas CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/schema/*.fbs)
set(schema_headers)
foreach(schema IN LISTS schemas)
  cmake_path(GET schema STEM name)
  set(header ${PROJECT_BINARY_DIR}/generated/schema/${name}_generated.h)
  add_custom_command(
    OUTPUT ${header}
    COMMAND ${LINNET_FLATC} --cpp --scoped-enums -o ${PROJECT_BINARY_DIR}/generated/schema ${schema}
    DEPENDS ${schema}
    VERBATIM)
  list(APPEND schema_headers ${header})
endforeach()
add_custom_target(linnet_schemas DEPENDS ${schema_headers})
