find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

file(GLOB native_sources CONFIGURE_DEPENDS *.c)
add_library(iso_native OBJECT ${native_sources})
target_link_libraries(iso_native PRIVATE iso_internal ZLIB::ZLIB)
target_compile_definitions(iso_native PRIVATE _GNU_SOURCE _DARWIN_C_SOURCE _FILE_OFFSET_BITS=64
                                              $<$<BOOL:${ISO_SIMDE}>:ISO_SIMDE>)

add_library(isotensor $<TARGET_OBJECTS:iso_core> $<TARGET_OBJECTS:iso_native> ${ISO_KERNEL_OBJECTS})
add_library(isotensor::isotensor ALIAS isotensor)
target_include_directories(isotensor PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include>)
target_link_libraries(isotensor PRIVATE Threads::Threads ZLIB::ZLIB m)

# The command uses the library's insides, which a shared library hides, so it links the objects.
if(PROJECT_IS_TOP_LEVEL)
  add_executable(iso_cli cli/main.c ${ISO_KERNEL_OBJECTS})
  target_link_libraries(iso_cli PRIVATE iso_command iso_core iso_native iso_internal
                                        Threads::Threads ZLIB::ZLIB m)
  set_target_properties(iso_cli PROPERTIES OUTPUT_NAME isotensor
                                           RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  # To Ninja, `--target isotensor` means this file, so it has to bring the library along.
  add_dependencies(iso_cli isotensor)
endif()
