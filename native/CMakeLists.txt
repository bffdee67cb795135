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
