find_library(MPFR_LIBRARY mpfr REQUIRED)

add_library(backend_test_support support/elementwise.cpp support/accuracy.cpp)
target_link_libraries(backend_test_support PUBLIC sinter_codegen PRIVATE ${MPFR_LIBRARY})

sinter_add_test(backend_test backend_test_support sinter_io)

add_executable(sinter-accuracy support/sweep.cpp)
target_link_libraries(sinter-accuracy PRIVATE backend_test_support)
