iso_add_test(onnx SOURCES test_onnx.c ../files/scratch.c)
target_link_libraries(test_onnx PRIVATE iso_failing_allocations)
iso_add_test(stages SOURCES test_stages.c ../files/scratch.c)
target_link_libraries(test_stages PRIVATE iso_failing_allocations)

iso_add_test(onnx_recorded SOURCES test_recorded.c LABELS backends)

add_executable(run_cases run_cases.c)
target_link_libraries(run_cases PRIVATE isotensor::isotensor)

# These need the `python` of scripts/with on PATH.
function(add_python_test name)
  add_test(NAME onnx_${name} COMMAND python -B ${ARGN} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(onnx_${name} PROPERTIES ENVIRONMENT "ISO_BUILD=${PROJECT_BINARY_DIR}")
endfunction()

add_python_test(reading -m unittest test_reading)
add_python_test(flow -m unittest test_flow)
add_python_test(passes -m unittest test_passes)
add_python_test(attention -m unittest test_attention)
add_python_test(narrow -m unittest test_narrow)
add_python_test(speech -m unittest test_random test_recurrent test_signals)
if(CMAKE_C_FLAGS MATCHES "-fsanitize")
  add_python_test(conformance conformance.py native)
else()
  add_python_test(conformance conformance.py native resaved)
  add_python_test(limits -m unittest test_limits)
  add_python_test(saving -m unittest test_saving)
endif()
