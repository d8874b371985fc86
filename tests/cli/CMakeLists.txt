add_test(NAME cli COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/cli_test.py)
set_tests_properties(cli PROPERTIES ENVIRONMENT SINTER=$<TARGET_FILE:sinter_cli>)
