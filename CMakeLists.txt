cmake_minimum_required(VERSION 3.25)
# The speed is in the generated code. -O3 would only make the build longer.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Flags of the C++ compiler for Release builds")
endif()
project(Sinter VERSION 0.1.0 DESCRIPTION "A C++ tensor language and compiler for CPUs" LANGUAGES C CXX)

option(SINTER_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(SINTER_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SINTER_INSTALL "Install Sinter" ${PROJECT_IS_TOP_LEVEL})
option(SINTER_RUNTIME_ONLY "Build only the runtime, which needs no LLVM" OFF)
option(SINTER_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)
option(SINTER_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  include(cmake/conda.cmake)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
                    $<$<BOOL:${SINTER_WARNINGS_AS_ERRORS}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # With optimisation, g++ 12 gives these for correct uses of std::string, std::optional and std::vector.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-array-bounds -Wno-stringop-overflow)
endif()
# Clang reports the deprecated call inside libstdc++ 12's own stable_sort.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
if(SINTER_SANITIZE)
  # These three would add a check to every use of a pointer, which is slow to compile.
  add_compile_options(-fsanitize=address,undefined -fno-sanitize=vptr,null,alignment -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

# Headers are spelled sinter/FOLDER/NAME.h, in the build tree as in an installed one.
set(SINTER_INCLUDE_DIR ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${SINTER_INCLUDE_DIR}/sinter)
foreach(path runtime codegen dsl tools tests dsl/sinter.h)
  cmake_path(GET path FILENAME name)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${path} ${SINTER_INCLUDE_DIR}/sinter/${name} SYMBOLIC)
endforeach()

find_package(Threads REQUIRED)
add_subdirectory(runtime)
if(SINTER_RUNTIME_ONLY)
  include(cmake/package.cmake)
  return()
endif()

find_package(fmt REQUIRED)

if(SINTER_BUILD_TESTS)
  enable_testing()
  # No test reads or writes the user's code cache.
  file(CONFIGURE OUTPUT test_environment.cmake CONTENT "set(ENV{SINTER_CACHE_MB} 0)\n")
  set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${PROJECT_BINARY_DIR}/test_environment.cmake)
  # The distribution's Python is the one that sees the distribution's NumPy.
  find_program(Python3_EXECUTABLE python3 HINTS /usr/bin REQUIRED)
endif()

add_subdirectory(codegen)
add_subdirectory(dsl)
if(PROJECT_IS_TOP_LEVEL OR SINTER_INSTALL)
  add_subdirectory(tools)
else()
  add_subdirectory(tools EXCLUDE_FROM_ALL)
endif()
include(cmake/package.cmake)
include(cmake/SinterKernels.cmake)
if(SINTER_BUILD_EXAMPLES OR SINTER_BUILD_TESTS)  # Tests run the examples.
  add_subdirectory(examples)
endif()
if(SINTER_BUILD_TESTS)
  add_subdirectory(tests)
endif()
