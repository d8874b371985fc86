if(SINTER_INSTALL)
  add_test(NAME package COMMAND ${PROJECT_SOURCE_DIR}/tools/check-package --build ${PROJECT_BINARY_DIR} prefix)
  set_tests_properties(package PROPERTIES ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
endif()
