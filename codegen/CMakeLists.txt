file(GLOB graph_sources CONFIGURE_DEPENDS graph/*.cpp reference/*.cpp)
add_library(sinter_graph ${graph_sources})
target_link_libraries(sinter_graph PUBLIC sinter_runtime fmt::fmt)
