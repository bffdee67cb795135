# What `cmake --install` provides: the library, its headers, a CMake package and a pkg-config file.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/isotensor)
get_target_property(library_type isotensor TYPE)

set_target_properties(isotensor PROPERTIES VERSION ${PROJECT_VERSION}
                                           SOVERSION ${PROJECT_VERSION_MAJOR})
install(TARGETS isotensor EXPORT isotensor INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(TARGET iso_cli)
  install(TARGETS iso_cli OPTIONAL)
endif()
if(WIN32 AND library_type STREQUAL "SHARED_LIBRARY")
  # From the DLL's name and its list of exports, MSVC's `lib` makes an import library.
  install(CODE "set(folder [[${PROJECT_BINARY_DIR}]])")
  install(CODE [[file(READ "${folder}/exports.def" exports)
                 file(WRITE "${folder}/isotensor.def" "LIBRARY isotensor.dll\n${exports}")]])
  install(FILES ${PROJECT_BINARY_DIR}/isotensor.def TYPE LIB)
endif()
install(DIRECTORY core/include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

install(EXPORT isotensor NAMESPACE isotensor:: FILE isotensor-targets.cmake
        DESTINATION ${package_folder})
configure_file(cmake/isotensor-config.cmake.in isotensor-config.cmake @ONLY)
write_basic_package_version_file(isotensor-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/isotensor-config.cmake
              ${PROJECT_BINARY_DIR}/isotensor-config-version.cmake DESTINATION ${package_folder})

# Paths relative to the .pc file stay right under `--prefix`, and when the installation is moved.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
           OUTPUT_VARIABLE include_from_lib)
if(WIN32)
  set(dependencies "-lz -ladvapi32")
else()
  set(dependencies "-lz -lm -pthread")
endif()
if(library_type STREQUAL "STATIC_LIBRARY")
  set(linked_with " ${dependencies}")
endif()
configure_file(cmake/isotensor.pc.in isotensor.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/isotensor.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
