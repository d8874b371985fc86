if(LLVM_DIR)
  find_package(LLVM CONFIG QUIET)
else()
  # LLVM's package accepts only an exact major and minor version.
  find_package(LLVM 22.1 CONFIG QUIET)
  if(NOT LLVM_FOUND)
    find_package(LLVM 19.1 CONFIG QUIET)
  endif()
endif()
if(NOT LLVM_FOUND OR LLVM_VERSION_MAJOR LESS 19)
  message(FATAL_ERROR "Sinter needs LLVM 22 or 19: install llvm-22-dev, or set LLVM_DIR")
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(sinter_llvm OBJECT ${sources})
target_include_directories(sinter_llvm SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(sinter_llvm PRIVATE sinter_graph)

# Cached code is keyed by the sources that turn a kernel into it. The folder above watches abi.h.
file(SHA1 ${PROJECT_SOURCE_DIR}/runtime/abi.h emitter_hashes)
foreach(file emit.cpp expression.cpp machine.cpp ../loops/ir.h ../loops/ir.cpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(SHA1 ${CMAKE_CURRENT_SOURCE_DIR}/${file} hash)
  string(APPEND emitter_hashes ${hash})
endforeach()
set_source_files_properties(jit.cpp PROPERTIES COMPILE_DEFINITIONS SINTER_EMITTER_ID="${emitter_hashes}")

find_library(SINTER_LLVM_LIBRARY LLVM PATHS ${LLVM_LIBRARY_DIR} NO_DEFAULT_PATH NO_CACHE REQUIRED)
# Users then need only LLVM's run-time package, which lacks the unversioned link.
file(REAL_PATH ${SINTER_LLVM_LIBRARY} SINTER_LLVM_LIBRARY)
set_property(GLOBAL PROPERTY SINTER_LLVM_LIBRARY ${SINTER_LLVM_LIBRARY})
set(SINTER_LLVM_LIBRARIES ${SINTER_LLVM_LIBRARY} PARENT_SCOPE)
