# ONNX's own package file needs protobuf's targets, but does not look for them.
find_package(Protobuf QUIET)
if(TARGET protobuf::libprotobuf)
  find_package(ONNX QUIET)
endif()
if(NOT TARGET onnx_proto)
  message(STATUS "Building without ONNX support, which needs libonnx-dev and libprotobuf-dev")
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(sinter_onnx ${sources})
add_library(sinter::onnx ALIAS sinter_onnx)
target_link_libraries(sinter_onnx PUBLIC sinter_codegen sinter_io PRIVATE sinter_ops onnx_proto fmt::fmt)
# Reading the weights is all the time that an import takes, so more optimisation only slows the build.
target_compile_options(sinter_onnx PRIVATE $<$<CONFIG:Release>:-O1>)
