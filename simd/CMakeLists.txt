# Compiles kernels/ once per back end and arithmetic. ISO_KERNEL_OBJECTS lists the results, and
# ISO_KERNEL_SETS the targets, which carry their flags for tests of the vector layer.
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.c)

function(add_kernel_set backend arithmetic)
  set(target iso_${backend}_${arithmetic})
  add_library(${target} OBJECT ${kernel_sources})
  target_include_directories(${target} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(${target} PUBLIC
    SIMD_SET=${backend}_${arithmetic}
    SIMD_HEADER="vector/${backend}.h"
    SIMD_FUSED=$<STREQUAL:${arithmetic},fused>)
  target_compile_options(${target} PUBLIC ${ARGN})
  set(ISO_KERNEL_SETS ${ISO_KERNEL_SETS} ${target} PARENT_SCOPE)
  set(ISO_KERNEL_OBJECTS ${ISO_KERNEL_OBJECTS} $<TARGET_OBJECTS:${target}> PARENT_SCOPE)
endfunction()

if(EMSCRIPTEN)
  add_kernel_set(wasm fused -msimd128 -mrelaxed-simd)
  add_kernel_set(wasm unfused -msimd128)
else()
  foreach(arithmetic fused unfused)
    add_kernel_set(scalar ${arithmetic})
    if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
      add_kernel_set(avx2 ${arithmetic} -mavx2 -mfma)
      if(ISO_SIMDE)
        add_kernel_set(avx512 ${arithmetic} -mavx2 -mfma -DISO_SIMDE -Wno-psabi)
      else()
        # With generic tuning gcc parks pointers in vector registers, on the multiply-adds' ports.
        add_kernel_set(avx512 ${arithmetic} -mavx512f -mavx512dq -mfma -mtune=icelake-server
                       -mprefer-vector-width=512)
      endif()
    elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
      add_kernel_set(neon ${arithmetic})
    endif()
  endforeach()
endif()

set(ISO_KERNEL_SETS ${ISO_KERNEL_SETS} PARENT_SCOPE)
set(ISO_KERNEL_OBJECTS ${ISO_KERNEL_OBJECTS} PARENT_SCOPE)
