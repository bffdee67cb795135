iso_add_test(cpu SOURCES cpu.c LABELS ports)
target_include_directories(test_cpu PRIVATE ${PROJECT_SOURCE_DIR})
iso_add_test(fma SOURCES fma.c LABELS ports)
iso_add_test(paths SOURCES paths.c ../files/scratch.c LABELS ports)
find_package(Threads REQUIRED)
target_link_libraries(test_paths PRIVATE Threads::Threads)

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  iso_add_test(cgroup SOURCES cgroup.c LABELS ports)
  # The port's file is compiled again, as if this system had the F_FULLFSYNC of macOS.
  iso_add_test(file_systems SOURCES file_systems.c ../files/scratch.c
                                    ${PROJECT_SOURCE_DIR}/native/posix/files.c LABELS ports)
  target_compile_definitions(test_file_systems PRIVATE F_FULLFSYNC=51)
  target_link_options(test_file_systems PRIVATE LINKER:--wrap=flock,--wrap=fcntl,--wrap=fsync)
  target_include_directories(test_cgroup PRIVATE ${PROJECT_SOURCE_DIR})
endif()

# Zig links musl statically, and such a program can load nothing.
if(NOT ZIG_TARGET MATCHES musl)
  add_library(plugin MODULE plugin.c)
  target_link_libraries(plugin PRIVATE isotensor $<$<AND:$<BOOL:${MINGW}>,$<C_COMPILER_ID:GNU>>:-static-libgcc>)
  iso_add_test(unloading SOURCES unloading.c LABELS ports)
  target_compile_definitions(test_unloading PRIVATE PLUGIN="$<TARGET_FILE:plugin>")
  target_link_libraries(test_unloading PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(test_unloading plugin)
endif()
