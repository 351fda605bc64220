# It confines itself to one core, which only Linux and Android allow.
if(APPLE OR NOT LINNET_BUILD_CONVERT)
  return()
endif()

add_executable(linnet_manners manners.cpp)
linnet_configure(linnet_manners)
target_link_libraries(linnet_manners PRIVATE linnet::convert)
