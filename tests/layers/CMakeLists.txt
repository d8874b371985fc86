set(script ${CMAKE_CURRENT_SOURCE_DIR}/check_includes.cmake)
add_test(NAME layers COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${script})

# The check itself must notice a tree that breaks the rules.
set(bad_tree ${CMAKE_CURRENT_BINARY_DIR}/bad_tree)
file(WRITE ${bad_tree}/runtime/up.h "#include \"sinter/codegen/graph/graph.h\"\n")
file(WRITE ${bad_tree}/dsl/jit.cpp "auto text = R\"(\n#include <onnx/onnx_pb.h>\n)\";\n#include <llvm/IR/Module.h>\n")
add_test(NAME layers_are_noticed COMMAND ${CMAKE_COMMAND} -DROOT=${bad_tree} -P ${script})
set_tests_properties(layers_are_noticed PROPERTIES PASS_REGULAR_EXPRESSION
                     "runtime/up.h includes a layer above.*dsl/jit.cpp includes LLVM" FAIL_REGULAR_EXPRESSION ONNX)
