find_package(CLI11 REQUIRED)
find_package(ZLIB REQUIRED)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)

add_executable(fashion_mnist main.cpp dataset.cpp options.cpp ranks.cpp)
target_link_libraries(fashion_mnist PRIVATE sinter_sinter CLI11::CLI11 ZLIB::ZLIB)
# The arithmetic is all in generated kernels.
target_compile_options(fashion_mnist PRIVATE -O0)
if(MPI_CXX_FOUND)
  target_link_libraries(fashion_mnist PRIVATE MPI::MPI_CXX)
  set_source_files_properties(ranks.cpp PROPERTIES COMPILE_DEFINITIONS WITH_MPI)
endif()
