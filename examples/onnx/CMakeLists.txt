if(NOT TARGET sinter_onnx)
  return()
endif()

add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE sinter::onnx sinter::sinter)

# The program `name`: minilm.c, the model compiled ahead of time, and the runtime.
function(sinter_add_minilm name model)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name}.sinter)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${folder}/encoder.o ${folder}/encoder.h
                     COMMAND sinter_cli compile ${model} --name encode -o ${folder}/encoder.o
                     DEPENDS sinter_cli ${model} VERBATIM)
  add_executable(${name} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/minilm.c ${folder}/encoder.o ${folder}/encoder.h)
  target_include_directories(${name} PRIVATE ${folder})
  target_link_libraries(${name} PRIVATE sinter::runtime)
endfunction()

set(SINTER_MINILM "" CACHE FILEPATH "model.onnx of Xenova/all-MiniLM-L6-v2, for the example minilm")
if(SINTER_MINILM)
  sinter_add_minilm(minilm ${SINTER_MINILM})
endif()
