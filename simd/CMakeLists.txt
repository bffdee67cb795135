# Compiles kernels/ once per back end and arithmetic. ISO_KERNEL_OBJECTS lists the results, and
# ISO_KERNEL_SETS the targets, which carry their flags for tests of the vector layer.
include(CheckCCompilerFlag)

file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.c)
# The set, and kernel_set.h's QUADS_FAMILIES.
set(quads_sources kernels/set.c kernels/blocks.c kernels/integer_product.c)

function(add_kernels target backend arithmetic quads)
  target_include_directories(${target} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(${target} PUBLIC
    SIMD_SET=${backend}_${arithmetic}
    SIMD_HEADER="vector/${backend}.h"
    SIMD_INTEGER_HEADER="vector/${backend}_integer.h"
    SIMD_FUSED=$<STREQUAL:${arithmetic},fused>
    SIMD_QUADS=${quads})
  target_compile_options(${target} PUBLIC ${ARGN})
endfunction()

# add_kernel_set(BACKEND ARITHMETIC FLAG... [QUADS FLAG...]). The flags after QUADS enable the dot
# product of bytes, for a second set that shares all other kernels with the first.
function(add_kernel_set backend arithmetic)
  cmake_parse_arguments(PARSE_ARGV 2 set "" "" QUADS)
  set(target iso_${backend}_${arithmetic})
  add_library(${target} OBJECT ${kernel_sources})
  add_kernels(${target} ${backend} ${arithmetic} 0 ${set_UNPARSED_ARGUMENTS})
  set(objects $<TARGET_OBJECTS:${target}>)
  if(set_QUADS)
    add_library(${target}_quads OBJECT ${quads_sources})
    add_kernels(${target}_quads ${backend} ${arithmetic} 1 ${set_UNPARSED_ARGUMENTS} ${set_QUADS})
    list(APPEND objects $<TARGET_OBJECTS:${target}_quads>)
  endif()
  set(ISO_KERNEL_SETS ${ISO_KERNEL_SETS} ${target} PARENT_SCOPE)
  set(ISO_KERNEL_OBJECTS ${ISO_KERNEL_OBJECTS} ${objects} PARENT_SCOPE)
endfunction()

if(EMSCRIPTEN)
  add_kernel_set(wasm fused -msimd128 -mrelaxed-simd)
  add_kernel_set(wasm unfused -msimd128)
else()
  foreach(arithmetic fused unfused)
    add_kernel_set(scalar ${arithmetic})
    if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
      if(ISO_SIMDE)
        add_kernel_set(avx2 ${arithmetic} -mavx2 -mfma -mf16c QUADS -DISO_SIMDE)
        add_kernel_set(avx512 ${arithmetic} -mavx2 -mfma -mf16c -Wno-psabi -DISO_SIMDE QUADS -DISO_SIMDE)
      else()
        # A compiler that is too old for AVX-VNNI builds that set on plain AVX2.
        check_c_compiler_flag(-mavxvnni ISO_HAVE_AVX_VNNI)
        add_kernel_set(avx2 ${arithmetic} -mavx2 -mfma -mf16c
                       QUADS $<IF:$<BOOL:${ISO_HAVE_AVX_VNNI}>,-mavxvnni,-DWITHOUT_AVX_VNNI>)
        # With generic tuning gcc parks pointers in vector registers, on the multiply-adds' ports.
        add_kernel_set(avx512 ${arithmetic} -mavx512f -mavx512dq -mavx512bw -mfma
                       -mtune=icelake-server -mprefer-vector-width=512 QUADS -mavx512vnni)
      endif()
    elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
      add_kernel_set(neon ${arithmetic} QUADS -march=armv8.2-a+dotprod)
    endif()
  endforeach()
endif()

set(ISO_KERNEL_SETS ${ISO_KERNEL_SETS} PARENT_SCOPE)
set(ISO_KERNEL_OBJECTS ${ISO_KERNEL_OBJECTS} PARENT_SCOPE)
