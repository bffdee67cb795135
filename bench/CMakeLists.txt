add_executable(bench_worker workers/native.c workers/limit.c)
target_link_libraries(bench_worker PRIVATE example_models)
target_compile_definitions(bench_worker PRIVATE _POSIX_C_SOURCE=200809L)
set_source_files_properties(workers/limit.c PROPERTIES COMPILE_OPTIONS
                                                       "-march=native;-ffp-contract=fast")
