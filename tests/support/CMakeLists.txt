# Gives a test fail_each_allocation. It needs a linker with --wrap, and the static library.
add_library(iso_failing_allocations INTERFACE)
target_sources(iso_failing_allocations INTERFACE allocations.c)
foreach(function malloc calloc realloc posix_memalign free iso_host_allocate)
  target_link_options(iso_failing_allocations INTERFACE LINKER:--wrap=${function})
endforeach()
