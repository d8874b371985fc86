set(targets host)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND targets x86-64 x86-64-v3)
endif()
sinter_add_kernels(test_kernels SHARED SOURCES kernels/kernels.cpp TARGETS ${targets})
target_compile_options(test_kernels_generator PRIVATE -O0)

sinter_add_test(aot_test test_kernels sinter::sinter)
target_sources(aot_test PRIVATE kernels/kernels.cpp)
target_compile_definitions(aot_test PRIVATE LIBRARY_PATH="$<TARGET_FILE:test_kernels>")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(aot_test PRIVATE released/released_test.cpp ../released/ranked.o)
  target_compile_definitions(aot_test PRIVATE RELEASED="${PROJECT_SOURCE_DIR}/tests/released")
endif()

add_test(NAME aot_command COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/command_test.py)
set_tests_properties(aot_command PROPERTIES ENVIRONMENT
                     "SINTER=$<TARGET_FILE:sinter_cli>;RUNTIME=$<TARGET_FILE:sinter_runtime>;CXX=${CMAKE_CXX_COMPILER}")
