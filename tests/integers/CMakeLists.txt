iso_add_test(integers SOURCES layers.c LABELS backends)
# Again on the plain kernels, for a CPU that has a dot product of bytes.
add_test(NAME integers_plain COMMAND test_integers)
set_tests_properties(integers_plain PROPERTIES LABELS backends ENVIRONMENT ISO_BYTE_DOT=off)
iso_add_test(types SOURCES types.c LABELS backends)
