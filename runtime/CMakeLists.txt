file(GLOB sources CONFIGURE_DEPENDS *.cpp)
# The C++ wrappers of exported kernels take Views, and link nothing else.
list(APPEND sources ${PROJECT_SOURCE_DIR}/dsl/shape/layout.cpp)
add_library(sinter_runtime ${sources})
add_library(sinter::runtime ALIAS sinter_runtime)
target_include_directories(sinter_runtime PUBLIC $<BUILD_INTERFACE:${SINTER_INCLUDE_DIR}>)
target_compile_features(sinter_runtime PUBLIC cxx_std_20)
target_link_libraries(sinter_runtime PUBLIC Threads::Threads ${CMAKE_DL_LIBS} INTERFACE $<$<LINK_LANGUAGE:C>:stdc++>)

# A library that defines a "unique" symbol can never be unloaded.
target_compile_options(sinter_runtime PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)

# The runtime ships inside small programs, so only the files that a run passes through are compiled for speed.
target_compile_options(sinter_runtime PRIVATE -fno-semantic-interposition $<$<NOT:$<CONFIG:Debug>>:-Os>)
set_source_files_properties(binding.cpp c_api.cpp copy.cpp crew.cpp executor.cpp exported.cpp grain_tuner.cpp
                            layout.cpp memory.cpp plan.cpp scratch.cpp thread_pool.cpp
                            ${PROJECT_SOURCE_DIR}/dsl/shape/layout.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O2>)
set_source_files_properties(argsort.cpp PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
