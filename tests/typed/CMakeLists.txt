find_package(nlohmann_json REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

sinter_add_test(typed_test sinter_sinter nlohmann_json::nlohmann_json Eigen3::Eigen)
target_compile_definitions(typed_test PRIVATE SINTER_EDGE_CASES="${CMAKE_CURRENT_SOURCE_DIR}/edge_cases.json")

set(mistakes ${CMAKE_CURRENT_SOURCE_DIR}/mistakes)
add_test(NAME typed_mistakes
         COMMAND ${Python3_EXECUTABLE} ${mistakes}/check.py ${mistakes}/mistakes.cpp ${CMAKE_CXX_COMPILER}
                 "-I$<JOIN:$<TARGET_PROPERTY:typed_test,INCLUDE_DIRECTORIES>,;-I>" COMMAND_EXPAND_LISTS)
