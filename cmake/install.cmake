# Installs the libraries, headers and programs, with files for find_package and pkg-config that still
# hold when the folder is moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/linnet)
get_property(public_targets GLOBAL PROPERTY LINNET_PUBLIC_TARGETS)
install(TARGETS ${public_targets} EXPORT linnet INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/linnet TYPE INCLUDE)
foreach(program IN ITEMS linnet_cli linnet_delegate)
  if(TARGET ${program})
    install(TARGETS ${program})
  endif()
endforeach()

install(EXPORT linnet NAMESPACE linnet:: FILE linnet-targets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(linnet-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/linnet-config.cmake ${PROJECT_BINARY_DIR}/linnet-config-version.cmake
  DESTINATION ${package_dir})

# Sets `result` to the linker's flags for every static library and for what they need.
function(linnet_static_link_flags result)
  get_property(ours GLOBAL PROPERTY LINNET_LIBRARIES)
  list(REVERSE ours) # Each is added after those that it needs.
  set(libraries ${ours})
  foreach(library IN LISTS ours)
    get_target_property(needed ${library} LINK_LIBRARIES)
    list(FILTER needed EXCLUDE REGEX "::|-NOTFOUND$")
    list(APPEND libraries ${needed})
  endforeach()
  list(APPEND libraries ${LINNET_CXX_LIBRARIES} ${CMAKE_THREAD_LIBS_INIT})
  list(REMOVE_DUPLICATES libraries)
  list(TRANSFORM libraries PREPEND -l REGEX "^[^/-]")
  list(JOIN libraries " " flags)
  set(${result} ${flags} PARENT_SCOPE)
endfunction()

if(BUILD_SHARED_LIBS)
  set(link_flags -llinnet)
else()
  linnet_static_link_flags(link_flags)
endif()
file(RELATIVE_PATH include_dir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/linnet.pc.in linnet.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/linnet.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
