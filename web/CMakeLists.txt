# Links one module, with shared memory and both arithmetics. build/package.js optimises it and
# derives the variants; only the .wasm is kept of what Emscripten offers.
find_program(NODE node REQUIRED)

add_executable(isotensor platform.c binding.c $<TARGET_OBJECTS:iso_core>
                         $<TARGET_OBJECTS:iso_command> ${ISO_KERNEL_OBJECTS})
target_link_libraries(isotensor PRIVATE iso_internal)
set_target_properties(isotensor PROPERTIES SUFFIX .wasm RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set_source_files_properties(platform.c PROPERTIES COMPILE_OPTIONS -mrelaxed-simd)

foreach(target isotensor iso_core iso_command ${ISO_KERNEL_SETS})
  target_compile_options(${target} PRIVATE -sSHARED_MEMORY -msimd128)
endforeach()
# The time goes into the kernels, so all else is built for size.
target_compile_options(iso_core PRIVATE -Os)
target_compile_options(iso_command PRIVATE -Os)

set(export_flags ${CMAKE_CURRENT_BINARY_DIR}/exports.rsp)
add_custom_command(
  OUTPUT ${export_flags}
  COMMAND ${NODE} ${CMAKE_CURRENT_SOURCE_DIR}/build/export_flags.js ${export_flags}
  DEPENDS build/export_flags.js build/lists.js exports.ts ${PROJECT_SOURCE_DIR}/bindings/operations.ts)
target_sources(isotensor PRIVATE ${export_flags})
set_target_properties(isotensor PROPERTIES LINK_DEPENDS ${export_flags})

# What stays undefined is imported from loader.ts.
target_link_options(isotensor PRIVATE
  --oformat=bare -Wno-experimental -nostdlib++ --no-entry -O1 --profiling-funcs @${export_flags}
  -sSHARED_MEMORY -sIMPORTED_MEMORY -sALLOW_MEMORY_GROWTH -sINITIAL_MEMORY=4MB -sMAXIMUM_MEMORY=4GB
  -sSTACK_SIZE=1MB -Wl,--stack-first -sFILESYSTEM=0 -sERROR_ON_UNDEFINED_SYMBOLS=0)
