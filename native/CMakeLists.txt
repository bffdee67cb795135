find_package(ZLIB REQUIRED)

# The files in this folder serve every system, and port.h lists what they need of its port.
if(WIN32)
  set(port windows/*.c)
  set(system_libraries advapi32)
else()
  if(APPLE)
    set(port posix/*.c macos/*.c)
  elseif(CMAKE_SYSTEM_NAME MATCHES "Linux|Android")
    set(port posix/*.c linux/*.c)
  else()
    set(port posix/*.c unix/*.c)
  endif()
  find_package(Threads REQUIRED)
  set(system_libraries Threads::Threads m)
endif()

file(GLOB native_sources CONFIGURE_DEPENDS *.c ${port})
add_library(iso_native OBJECT ${native_sources})
target_link_libraries(iso_native PRIVATE iso_internal ZLIB::ZLIB)
target_compile_definitions(iso_native PRIVATE _GNU_SOURCE _DARWIN_C_SOURCE _FILE_OFFSET_BITS=64
                                              $<$<BOOL:${ISO_SIMDE}>:ISO_SIMDE>)

add_library(isotensor $<TARGET_OBJECTS:iso_core> $<TARGET_OBJECTS:iso_native> ${ISO_KERNEL_OBJECTS})
add_library(isotensor::isotensor ALIAS isotensor)
target_include_directories(isotensor PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include>)
target_link_libraries(isotensor PRIVATE ZLIB::ZLIB ${system_libraries})

if(WIN32 AND BUILD_SHARED_LIBS)
  target_compile_definitions(iso_core PRIVATE ISO_BUILDING_DLL)
  set_target_properties(isotensor PROPERTIES PREFIX "")
  target_link_options(isotensor PRIVATE LINKER:--output-def,${PROJECT_BINARY_DIR}/exports.def)
  target_link_options(isotensor PRIVATE $<$<C_COMPILER_ID:GNU>:-static-libgcc>) # one DLL fewer
endif()

# The command uses the library's insides, which a shared library hides, so it links the objects.
if(PROJECT_IS_TOP_LEVEL)
  add_executable(iso_cli cli/main.c ${ISO_KERNEL_OBJECTS})
  target_link_libraries(iso_cli PRIVATE iso_command iso_core iso_native iso_internal
                                        ZLIB::ZLIB ${system_libraries})
  set_target_properties(iso_cli PROPERTIES OUTPUT_NAME isotensor
                                           RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  if(WIN32)
    target_link_options(iso_cli PRIVATE -municode) # for wmain
    # MinGW writes an import library for a program too, which would replace that of the DLL.
    set_target_properties(iso_cli PROPERTIES ARCHIVE_OUTPUT_NAME isotensor_command)
  endif()
  # To Ninja, `--target isotensor` means this file, so it has to bring the library along.
  add_dependencies(iso_cli isotensor)
endif()
