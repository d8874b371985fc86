# A user's project. tools/check-package builds a copy of it against each form of the package.
cmake_minimum_required(VERSION 3.25)
project(Consumer C CXX)

if(SINTER_GIT)
  include(FetchContent)
  FetchContent_Declare(Sinter GIT_REPOSITORY ${SINTER_GIT} GIT_TAG ${SINTER_COMMIT})
  FetchContent_MakeAvailable(Sinter)
else()
  find_package(Sinter 0.1 REQUIRED)
endif()

add_executable(jit jit.cpp)
target_link_libraries(jit PRIVATE sinter::sinter)
target_compile_options(jit PRIVATE -Werror)

sinter_add_kernels(my_kernels SOURCES kernels.cpp)
add_executable(exported exported.c)
target_link_libraries(exported PRIVATE my_kernels)
