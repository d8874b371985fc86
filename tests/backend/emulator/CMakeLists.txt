# A project of its own, built with the cross compiler.
cmake_minimum_required(VERSION 3.25)
project(Runner C CXX)

set(SINTER_RUNTIME_ONLY ON CACHE BOOL "")
add_subdirectory(../../.. sinter)

add_executable(runner runner.cpp)
target_link_libraries(runner PRIVATE sinter::runtime)
set_target_properties(runner PROPERTIES ENABLE_EXPORTS ON)
