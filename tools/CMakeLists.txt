add_subdirectory(onnx)
add_subdirectory(cli)
add_subdirectory(bench)
