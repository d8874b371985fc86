# sinter_add_kernels(NAME [SHARED] SOURCES file... [TARGETS cpu...] [LINK_LIBRARIES library...] [DEPENDS file...])
#
# Makes the library NAME and the header NAME.h from the SINTER_EXPORTs in the sources. Those are built into the
# program NAME_generator, with the LINK_LIBRARIES, and it runs again when it or one of the DEPENDS changes.
function(sinter_add_kernels name)
  cmake_parse_arguments(PARSE_ARGV 1 arg SHARED "" "SOURCES;TARGETS;LINK_LIBRARIES;DEPENDS")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_SOURCES)
    message(FATAL_ERROR "usage: sinter_add_kernels(NAME [SHARED] SOURCES file... [TARGETS cpu...] "
                        "[LINK_LIBRARIES library...] [DEPENDS file...])")
  endif()
  set(kind STATIC)
  if(arg_SHARED)
    set(kind SHARED)
  endif()
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name}.sinter)
  file(MAKE_DIRECTORY ${folder})

  add_executable(${name}_generator ${arg_SOURCES} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/SinterGenerator.cpp)
  target_link_libraries(${name}_generator PRIVATE sinter::sinter ${arg_LINK_LIBRARIES})
  set_target_properties(${name}_generator PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${folder}/${name}.o ${folder}/${name}.h
                     COMMAND ${name}_generator ${folder}/${name} ${kind} ${arg_TARGETS}
                     WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
                     DEPENDS ${name}_generator ${arg_DEPENDS}
                     COMMENT "Compiling the kernels of ${name}" VERBATIM)

  add_library(${name} ${kind} ${folder}/${name}.o ${folder}/${name}.h)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(${name} INTERFACE $<BUILD_INTERFACE:${folder}>)
  target_link_libraries(${name} PUBLIC sinter::runtime)
endfunction()
