sinter_add_test(gradient_test sinter_sinter)

add_test(NAME training COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/training_test.py)
set(environment FASHION_MNIST=$<TARGET_FILE:fashion_mnist>)
get_target_property(libraries fashion_mnist LINK_LIBRARIES)
if(MPI::MPI_CXX IN_LIST libraries)
  list(APPEND environment MPIEXEC=${MPIEXEC_EXECUTABLE})
endif()
set_tests_properties(training PROPERTIES ENVIRONMENT "${environment}")
