# The benchmark's C worker, on a release build of the library. bench/run builds it in build/bench.
cmake_minimum_required(VERSION 3.21)
project(isotensor_bench LANGUAGES C)

set(CMAKE_BUILD_TYPE Release)
add_subdirectory(.. isotensor EXCLUDE_FROM_ALL)

set(examples ${CMAKE_CURRENT_SOURCE_DIR}/../examples)
add_executable(bench_worker workers/native.c workers/limit.c ${examples}/resnet18/resnet18.c
                            ${examples}/yolov5n/yolov5n.c)
target_include_directories(bench_worker PRIVATE ${examples})
target_link_libraries(bench_worker PRIVATE isotensor::isotensor)
set_source_files_properties(workers/limit.c PROPERTIES COMPILE_OPTIONS
                                                       "-march=native;-ffp-contract=fast")
