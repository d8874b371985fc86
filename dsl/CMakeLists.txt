add_subdirectory(ops)
add_subdirectory(io)

file(GLOB sources CONFIGURE_DEPENDS engine/*.cpp typed/*.cpp jit/*.cpp)  # The runtime has those of shape/.
add_library(sinter_sinter ${sources})
target_link_libraries(sinter_sinter PUBLIC sinter_ops sinter_io sinter_codegen fmt::fmt)
