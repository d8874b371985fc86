if(TARGET llama)
  add_test(NAME example_llama COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/llama_test.py)
  set_tests_properties(example_llama PROPERTIES ENVIRONMENT LLAMA=$<TARGET_FILE:llama>)
endif()
