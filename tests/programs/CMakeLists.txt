find_package(Threads REQUIRED)

iso_add_test(passes SOURCES passes.c LABELS backends)
iso_add_test(random_graphs SOURCES random_graphs.c)
iso_add_test(plans SOURCES plans.c)
target_link_libraries(test_plans PRIVATE iso_failing_allocations)
iso_add_test(threads SOURCES threads.c LABELS threads)
target_link_libraries(test_threads PRIVATE Threads::Threads)
target_link_options(test_threads PRIVATE LINKER:--wrap=pthread_create)
