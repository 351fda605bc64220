find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED HINTS ${Python_SITELIB}/nanobind/cmake)

nanobind_add_module(linnet_python NB_SUPPRESS_WARNINGS
  arrays.cpp interrupts.cpp module.cpp quantize.cpp shared_session.cpp text.cpp turns.cpp)
linnet_configure(linnet_python)
set_target_properties(linnet_python PROPERTIES OUTPUT_NAME _core)
target_link_libraries(linnet_python PRIVATE linnet_convert)
if(NOT APPLE)
  target_link_options(linnet_python PRIVATE LINKER:--exclude-libs,ALL)
endif()

# The build folder holds a package that can be imported, so that the tests need no second build by pip.
set(package ${PROJECT_BINARY_DIR}/python/linnet)
set_target_properties(linnet_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
foreach(name IN ITEMS __init__.py text.py)
  configure_file(linnet/${name} ${package}/${name} COPYONLY)
endforeach()

if(SKBUILD)
  install(TARGETS linnet_python LIBRARY DESTINATION linnet)
endif()
