sinter_add_test(graph_test sinter_random_graphs sinter_codegen)
target_compile_definitions(graph_test PRIVATE SINTER_EXAMPLES="${PROJECT_SOURCE_DIR}/examples/graphs")
