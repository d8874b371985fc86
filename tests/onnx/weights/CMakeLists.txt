find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)
sinter_add_test(weights_test sinter::sinter sinter_onnx onnx_proto)
