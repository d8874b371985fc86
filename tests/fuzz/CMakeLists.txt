# Only compiled here, so that they keep up with the readers. The script `run` links them with libFuzzer.
add_library(fuzz_targets OBJECT npy.cpp safetensors.cpp sir.cpp)
target_link_libraries(fuzz_targets PRIVATE sinter_io sinter_graph)
