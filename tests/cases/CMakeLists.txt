set(runner table.c evaluate.c judge.c)

iso_add_test(cases SOURCES answers.c ${runner})
iso_add_test(cases_compiled SOURCES compiled.c ${runner})
iso_add_test(cases_recorded SOURCES recorded.c ${runner} LABELS backends)
iso_add_test(cases_out_of_memory SOURCES out_of_memory.c ${runner})
target_link_libraries(test_cases_out_of_memory PRIVATE iso_failing_allocations)
