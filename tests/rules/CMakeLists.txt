iso_add_test(rules_tensors SOURCES tensors.c)
iso_add_test(rules_process SOURCES process.c)
