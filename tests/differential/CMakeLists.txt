add_library(sinter_random_graphs STATIC case.cpp generator.cpp recipes.cpp tolerance.cpp)
target_link_libraries(sinter_random_graphs PUBLIC sinter_ops)

find_package(CLI11 REQUIRED)
add_executable(sinter-differential main.cpp compare.cpp guarded.cpp shrink.cpp)
target_link_libraries(sinter-differential PRIVATE sinter_random_graphs sinter_codegen CLI11::CLI11)
set_source_files_properties(main.cpp recipes.cpp tolerance.cpp PROPERTIES COMPILE_OPTIONS -O0)
add_test(NAME differential COMMAND sinter-differential)

if(TARGET emulated_backend)
  target_link_libraries(sinter-differential PRIVATE emulated_backend)
  add_test(NAME differential_aarch64 COMMAND sinter-differential --backend qemu-aarch64 --targets aarch64 --count 40)
endif()
