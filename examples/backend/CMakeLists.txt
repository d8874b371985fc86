add_library(example_plugin MODULE plugin.cpp)
target_link_libraries(example_plugin PRIVATE sinter::runtime)

add_executable(backend main.cpp)
target_link_libraries(backend PRIVATE sinter::sinter)
add_dependencies(backend example_plugin)

if(SINTER_BUILD_TESTS)
  add_test(NAME example_backend COMMAND backend $<TARGET_FILE:example_plugin>)
  set_tests_properties(example_backend PROPERTIES PASS_REGULAR_EXPRESSION
                       "cpu: 4 6\nreference: 4 6\n(interpreting[^\n]*\n)+chatty: 4 6\nfixed-shapes: 4 6\n")
endif()
