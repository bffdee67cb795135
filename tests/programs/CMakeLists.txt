find_package(Threads REQUIRED)

iso_add_test(passes SOURCES passes.c LABELS backends)
iso_add_test(random_graphs SOURCES random_graphs.c)
iso_add_test(plans SOURCES plans.c)
target_link_libraries(test_plans PRIVATE iso_failing_allocations)
iso_add_test(weights SOURCES weights.c)
target_link_libraries(test_weights PRIVATE iso_failing_allocations)
iso_add_test(named SOURCES named.c)
target_link_libraries(test_named PRIVATE iso_failing_allocations)
iso_add_test(threads SOURCES threads.c LABELS threads)
target_link_libraries(test_threads PRIVATE Threads::Threads)
target_link_options(test_threads PRIVATE
                    LINKER:--wrap=$<IF:$<BOOL:${WIN32}>,iso_host_start_worker,pthread_create>)
