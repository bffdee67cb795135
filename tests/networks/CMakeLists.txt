if(TARGET example_models)
  add_executable(run_network run_network.c)
  target_link_libraries(run_network PRIVATE example_models)
endif()
