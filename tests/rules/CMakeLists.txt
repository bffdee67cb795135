iso_add_test(rules_tensors SOURCES tensors.c)
if(NOT WIN32) # it forks
  iso_add_test(rules_process SOURCES process.c)
endif()
