find_path(CMOCKA_INCLUDE_DIR cmocka.h REQUIRED)
find_library(CMOCKA_LIBRARY cmocka REQUIRED)

include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ stdio.h ISO_HAVE_GLIBC)
if(NOT ISO_HAVE_GLIBC)
  add_compile_options(-include ${CMAKE_CURRENT_SOURCE_DIR}/support/other_libc.h)
endif()
if(WIN32) # cmocka has its formats checked against a printf without %zu
  add_compile_options(-Wno-format)
endif()

# iso_add_test(NAME SOURCES files... [LABELS labels...]) builds test_NAME, a cmocka program that
# may use the library's insides. ISO_ROOT is the repository's folder. The target LABEL_tests
# builds just the tests with that label.
function(iso_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LABELS")
  add_executable(test_${name} ${test_SOURCES})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests ${CMOCKA_INCLUDE_DIR})
  target_compile_definitions(test_${name} PRIVATE _GNU_SOURCE ISO_ROOT="${PROJECT_SOURCE_DIR}")
  target_link_libraries(test_${name} PRIVATE isotensor iso_internal ${CMOCKA_LIBRARY} m)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES LABELS "${test_LABELS}")
  foreach(label ${test_LABELS})
    if(NOT TARGET ${label}_tests)
      add_custom_target(${label}_tests)
    endif()
    add_dependencies(${label}_tests test_${name})
  endforeach()
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
