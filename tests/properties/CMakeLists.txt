foreach(family elements reductions layers)
  iso_add_test(properties_${family} SOURCES ${family}.c trial.c LABELS backends)
endforeach()
