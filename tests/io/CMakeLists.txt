sinter_add_test(io_test sinter_io)
target_compile_definitions(io_test PRIVATE RELEASED="${PROJECT_SOURCE_DIR}/tests/released")
