add_subdirectory(ops)
add_subdirectory(io)

file(GLOB sources CONFIGURE_DEPENDS typed/*.cpp jit/*.cpp)
list(FILTER sources EXCLUDE REGEX /layout.cpp$)  # The runtime has it.
add_library(sinter_sinter ${sources})
target_link_libraries(sinter_sinter PUBLIC sinter_ops sinter_io sinter_codegen fmt::fmt)
