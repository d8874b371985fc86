add_subdirectory(backend)
add_subdirectory(onnx)
add_subdirectory(fashion_mnist)
add_subdirectory(llama)

# Each checks its own result against theory or plain loops, and exits with 1 if it is wrong.
foreach(name demo heat option_pricing kmeans audio_filter)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE sinter::sinter)
  if(NOT name STREQUAL demo)
    target_compile_options(${name} PRIVATE -O0)  # Their work is all in generated code.
  endif()
  if(SINTER_BUILD_TESTS)
    add_test(NAME example_${name} COMMAND ${name})
  endif()
endforeach()
