add_subdirectory(backend)
add_subdirectory(onnx)
add_subdirectory(fashion_mnist)
add_subdirectory(llama)
