# Read by find_package(linnet). Each library, such as linnet::convert, is also a component of that name.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/linnet-targets.cmake)

foreach(linnet_component IN LISTS linnet_FIND_COMPONENTS)
  if(TARGET linnet::${linnet_component})
    set(linnet_${linnet_component}_FOUND TRUE)
  elseif(linnet_FIND_REQUIRED_${linnet_component})
    set(linnet_FOUND FALSE)
    set(linnet_NOT_FOUND_MESSAGE "This Linnet was built without linnet::${linnet_component}.")
  endif()
endforeach()
