add_executable(sinter-latency latency.cpp)
target_link_libraries(sinter-latency PRIVATE sinter::sinter)
target_compile_options(sinter-latency PRIVATE -O2)
