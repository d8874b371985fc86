add_subdirectory(ops)
add_subdirectory(io)

# Views need no compiler, so the wrappers of exported kernels can use them.
add_library(sinter_view typed/layout.cpp)
target_link_libraries(sinter_view PUBLIC sinter_runtime)

file(GLOB sources CONFIGURE_DEPENDS typed/*.cpp jit/*.cpp)
list(FILTER sources EXCLUDE REGEX /layout.cpp$)
add_library(sinter_sinter ${sources})
target_link_libraries(sinter_sinter PUBLIC sinter_view sinter_ops sinter_io sinter_codegen fmt::fmt)
