sinter_add_test(plan_test sinter::sinter)

# Shared libraries for the test to load, each from modules/NAME.cpp.
foreach(name embedded plugin future)
  add_library(test_module_${name} MODULE modules/${name}.cpp)
  target_link_libraries(test_module_${name} PRIVATE sinter_runtime)
  target_compile_options(test_module_${name} PRIVATE -O0)
  add_dependencies(plan_test test_module_${name})
  string(TOUPPER ${name} macro)
  target_compile_definitions(plan_test PRIVATE ${macro}_MODULE="$<TARGET_FILE:test_module_${name}>")
endforeach()
