# A user's project, in C or C++. It fetches the library if it is given a git URL, or else finds it.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES ${LANGUAGE})

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(isotensor GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(isotensor)
else()
  find_package(isotensor 0.1 REQUIRED)
endif()

add_executable(consumer main.c)
set_source_files_properties(main.c PROPERTIES LANGUAGE ${LANGUAGE})
set_target_properties(consumer PROPERTIES C_STANDARD 11 CXX_STANDARD 11 NO_SYSTEM_FROM_IMPORTED ON)
target_compile_options(consumer PRIVATE -Wall -Wextra -Wpedantic -Werror)
target_link_libraries(consumer PRIVATE isotensor::isotensor)
