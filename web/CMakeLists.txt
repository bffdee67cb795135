# Links a module that runs models and one that also trains them, each with shared memory and both
# arithmetics. build/package.js optimises them and derives the variants; Emscripten's JavaScript
# glue is not used.
find_program(NODE node REQUIRED)

# Emscripten compiles each library that it links, the first time. These settings leave out libc++
# and OpenGL; it ignores -nostdlib++.
add_link_options(--oformat=bare -Wno-experimental --no-entry -O1 -sDEFAULT_TO_CXX=0
                 -sAUTO_NATIVE_LIBRARIES=0)

add_library(iso_web OBJECT platform.c binding.c)
target_link_libraries(iso_web PRIVATE iso_internal)
set_source_files_properties(platform.c PROPERTIES COMPILE_OPTIONS -mrelaxed-simd)

foreach(target iso_web iso_core iso_command ${ISO_KERNEL_SETS})
  target_compile_options(${target} PRIVATE -sSHARED_MEMORY -msimd128)
endforeach()
# The time goes into the kernels, so all else is built for size, and what runs once for a model or a
# file for the least size.
target_compile_options(iso_core PRIVATE -Os)
target_compile_options(iso_command PRIVATE -Oz)
file(GLOB_RECURSE cold_sources ${PROJECT_SOURCE_DIR}/core/*.c)
list(FILTER cold_sources INCLUDE REGEX "/core/(onnx|formats|model|graph/passes|ops/composed)/")
set_source_files_properties(${cold_sources} TARGET_DIRECTORY iso_core PROPERTIES COMPILE_OPTIONS -Oz)

# derive(FILE INPUT...) writes FILE from the lists in TypeScript files.
function(derive file)
  add_custom_command(
    OUTPUT ${file}
    COMMAND ${NODE} ${CMAKE_CURRENT_SOURCE_DIR}/build/for_compiler.js ${file}
    DEPENDS build/for_compiler.js build/lists.js ${ARGN})
endfunction()

# add_module(TARGET KERNEL_OBJECTS) links what its list of exports reaches. What stays undefined is
# imported from loader.ts.
function(add_module target kernels)
  derive(${target}.rsp exports.ts training_exports.ts ${PROJECT_SOURCE_DIR}/bindings/operations.ts
         ${PROJECT_SOURCE_DIR}/bindings/train/operations.ts)
  set(export_flags ${CMAKE_CURRENT_BINARY_DIR}/${target}.rsp)
  add_executable(${target} ${export_flags} $<TARGET_OBJECTS:iso_web> $<TARGET_OBJECTS:iso_core>
                           $<TARGET_OBJECTS:iso_command> "${kernels}")
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${export_flags})
  target_link_options(${target} PRIVATE
    --profiling-funcs @${export_flags} -Wl,-Map=${PROJECT_BINARY_DIR}/${target}.map
    -sSHARED_MEMORY -sIMPORTED_MEMORY -sALLOW_MEMORY_GROWTH -sINITIAL_MEMORY=4MB -sMAXIMUM_MEMORY=4GB
    -sSTACK_SIZE=1MB -Wl,--stack-first -sFILESYSTEM=0 -sERROR_ON_UNDEFINED_SYMBOLS=0)
endfunction()

# The two arithmetics' copies of a kernel are linked side by side, where deflate finds them alike.
file(GLOB kernel_names RELATIVE ${PROJECT_SOURCE_DIR}/simd ${PROJECT_SOURCE_DIR}/simd/kernels/*.c)
list(JOIN ISO_KERNEL_OBJECTS "$<SEMICOLON>" objects)
list(TRANSFORM kernel_names REPLACE ".+" "$<FILTER:${objects},INCLUDE,\\0>" OUTPUT_VARIABLE kernels)
add_module(isotensor_train "${kernels}")
# The kernel sets point at the training kernels, so those must be kept from the linker.
list(FILTER kernels EXCLUDE REGEX "kernels/training[.]c")
add_module(isotensor "${kernels}")

# A further, tiny module tells build/abi.js the offsets, sizes and enum values that TypeScript uses.
derive(abi.c build/abi.js generated.d.ts error.ts)
add_executable(abi ${CMAKE_CURRENT_BINARY_DIR}/abi.c)
target_link_libraries(abi PRIVATE iso_internal)
target_link_options(abi PRIVATE -nostdlib -sERROR_ON_UNDEFINED_SYMBOLS=0)
set_target_properties(isotensor isotensor_train abi PROPERTIES SUFFIX .wasm
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
