file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(sinter_ops ${sources})
target_link_libraries(sinter_ops PUBLIC sinter_graph)
