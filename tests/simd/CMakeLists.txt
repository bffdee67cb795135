add_library(probes STATIC probes.c)
target_link_libraries(probes PUBLIC isotensor iso_internal m)
foreach(set ${ISO_KERNEL_SETS})
  add_library(${set}_probe OBJECT probe.c)
  target_link_libraries(${set}_probe PRIVATE ${set})
  target_sources(probes PRIVATE $<TARGET_OBJECTS:${set}_probe>)
  string(APPEND probed_sets "X(${set})")
endforeach()
target_compile_definitions(probes PRIVATE "PROBED_SETS=${probed_sets}")

iso_add_test(vector SOURCES vector.c LABELS backends)
iso_add_test(math_functions SOURCES functions.c accuracy.c LABELS backends)
target_link_libraries(test_vector PRIVATE probes)
target_link_libraries(test_math_functions PRIVATE probes)

# `make test-accuracy` builds and runs this.
add_executable(accuracy_sweep EXCLUDE_FROM_ALL sweep.c accuracy.c)
target_link_libraries(accuracy_sweep PRIVATE probes)
target_compile_definitions(accuracy_sweep PRIVATE _GNU_SOURCE)

include(CheckLibraryExists)
check_library_exists(mvec _ZGVdN4v_erfc "" ISO_HAVE_LIBMVEC)
if(ISO_HAVE_LIBMVEC AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
  target_compile_definitions(accuracy_sweep PRIVATE WITH_LIBMVEC)
  target_compile_options(accuracy_sweep PRIVATE -march=native -mprefer-vector-width=512
                                                -fno-trapping-math)
  target_link_libraries(accuracy_sweep PRIVATE mvec)
endif()
