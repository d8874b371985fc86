find_package(CLI11 REQUIRED)

add_executable(sinter-bench main.cpp bench.cpp fused.cpp contractions.cpp limits.cpp)
target_link_libraries(sinter-bench PRIVATE sinter_sinter CLI11::CLI11)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(fused.cpp contractions.cpp limits.cpp PROPERTIES COMPILE_OPTIONS -O2)
add_subdirectory(latency)
add_subdirectory(broad)
