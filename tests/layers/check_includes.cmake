# Fails if a file under ROOT includes a folder that comes after its own, or LLVM from outside codegen/llvm.
cmake_minimum_required(VERSION 3.25)

# A folder may include those before it. What lies below one of these belongs to it.
set(order
    runtime
    codegen/index codegen/graph codegen/text codegen/gradient codegen/reference codegen/target codegen/stage
    codegen/schedule codegen/loops codegen/llvm codegen/plan codegen/aot
    dsl/io dsl/ops dsl/shape dsl/engine dsl/typed dsl/jit dsl/sinter.h
    tools/onnx tools/cli tools/bench
    examples
    tests)

function(find_place path result)
  string(REGEX REPLACE "^sinter\\.h$" dsl/sinter.h path ${path})
  string(REGEX MATCH "^((codegen|dsl|tools)/)?[^/]+" folder ${path})
  list(FIND order ${folder} place)
  if(place EQUAL -1)
    message(SEND_ERROR "${folder} has no place in the order of folders")
  endif()
  set(${result} ${place} PARENT_SCOPE)
endfunction()

string(ASCII 1 end_of_string)
foreach(layer runtime codegen dsl tools examples tests)
  file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/${layer}/*.h ${ROOT}/${layer}/*.c ${ROOT}/${layer}/*.cpp)
  foreach(file IN LISTS files)
    find_place(${file} own_place)
    file(READ ${ROOT}/${file} text)
    # An include in a raw string is code that the file writes, not code that it needs.
    string(REPLACE ")\"" ${end_of_string} text "${text}")
    string(REGEX REPLACE "R\"\\([^${end_of_string}]*" "" text "${text}")
    string(REGEX MATCHALL "\n[ \t]*#[ \t]*include[ \t]*[<\"][^>\"]*." lines "\n${text}")
    foreach(line IN LISTS lines)
      string(STRIP "${line}" line)
      set(place ${own_place})
      if(line MATCHES "[<\"]sinter/([^>\"]+)")
        find_place(${CMAKE_MATCH_1} place)
      endif()
      if(place GREATER own_place)
        message(SEND_ERROR "${file} includes a layer above its own: ${line}")
      elseif(line MATCHES "[<\"/]\\.\\./")
        message(SEND_ERROR "${file} hides a layer behind a relative path: ${line}")
      elseif(line MATCHES "[<\"]llvm(-c)?/" AND NOT file MATCHES "^codegen/llvm/")
        message(SEND_ERROR "${file} includes LLVM: ${line}")
      elseif(line MATCHES "[<\"](onnx|google/protobuf)/" AND NOT file MATCHES "^(tools|tests)/onnx/")
        message(SEND_ERROR "${file} includes ONNX or protobuf: ${line}")
      endif()
    endforeach()
  endforeach()
endforeach()
