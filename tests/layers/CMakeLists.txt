set(script ${CMAKE_CURRENT_SOURCE_DIR}/check_includes.cmake)
add_test(NAME layers COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${script})

# The check itself must notice a tree that breaks the rules.
set(bad_tree ${CMAKE_CURRENT_BINARY_DIR}/bad_tree)
file(WRITE ${bad_tree}/runtime/up.h "#include \"sinter/codegen/graph/graph.h\"\n")
file(WRITE ${bad_tree}/codegen/graph/up.h "#include \"sinter/codegen/stage/stage.h\"\n")
file(WRITE ${bad_tree}/codegen/stray/file.h "")
file(WRITE ${bad_tree}/dsl/jit/jit.cpp "auto text = R\"(\n#include <onnx/onnx_pb.h>\n)\";\n#include <llvm/IR/Module.h>\n")
add_test(NAME layers_are_noticed COMMAND ${CMAKE_COMMAND} -DROOT=${bad_tree} -P ${script})
string(JOIN ".*" complaints "runtime/up.h includes a layer above" "codegen/graph/up.h includes a layer above"
       "codegen/stray has no place" "dsl/jit/jit.cpp includes LLVM")
set_tests_properties(layers_are_noticed PROPERTIES PASS_REGULAR_EXPRESSION ${complaints}
                     FAIL_REGULAR_EXPRESSION ONNX)
