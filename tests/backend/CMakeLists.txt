find_library(MPFR_LIBRARY mpfr REQUIRED)

add_library(backend_test_support STATIC support/accuracy.cpp support/elementwise.cpp support/emulator.cpp)
target_link_libraries(backend_test_support PUBLIC sinter_codegen sinter_io PRIVATE ${MPFR_LIBRARY})
target_compile_options(backend_test_support PRIVATE -O1)

sinter_add_test(backend_test backend_test_support)

add_executable(sinter-accuracy support/sweep.cpp)
target_link_libraries(sinter-accuracy PRIVATE backend_test_support)
target_compile_options(sinter-accuracy PRIVATE -O1)

find_program(QEMU_AARCH64 qemu-aarch64)
find_program(AARCH64_CXX aarch64-linux-gnu-g++)
set(emulate)
if(QEMU_AARCH64 AND AARCH64_CXX)
  include(ExternalProject)
  ExternalProject_Add(aarch64_runner SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/emulator
                      BINARY_DIR ${CMAKE_CURRENT_BINARY_DIR}/emulator BUILD_ALWAYS ON INSTALL_COMMAND ""
                      CMAKE_ARGS -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64
                                 -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=${AARCH64_CXX}
                                 -DCMAKE_C_FLAGS= -DCMAKE_CXX_FLAGS= -DCMAKE_EXE_LINKER_FLAGS=
                                 -DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER})
  add_dependencies(backend_test aarch64_runner)
  set(emulate "'${QEMU_AARCH64}' -L /usr/aarch64-linux-gnu '${CMAKE_CURRENT_BINARY_DIR}/emulator/runner'")

  add_library(emulated_backend OBJECT support/emulated_backend.cpp)
  target_link_libraries(emulated_backend PUBLIC backend_test_support)
else()
  message(STATUS "AArch64 is not tested: that takes qemu-aarch64 and aarch64-linux-gnu-g++")
endif()
set_source_files_properties(support/emulator.cpp PROPERTIES COMPILE_DEFINITIONS "SINTER_EMULATE=\"${emulate}\"")
