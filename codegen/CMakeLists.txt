file(GLOB graph_sources CONFIGURE_DEPENDS index/*.cpp graph/*.cpp gradient/*.cpp text/*.cpp reference/*.cpp)
add_library(sinter_graph ${graph_sources})
target_link_libraries(sinter_graph PUBLIC sinter_runtime fmt::fmt)

add_subdirectory(llvm)

file(GLOB codegen_sources CONFIGURE_DEPENDS target/*.cpp stage/*.cpp schedule/*.cpp loops/*.cpp loops/math/*.cpp plan/*.cpp
     aot/*.cpp)
add_library(sinter_codegen ${codegen_sources} $<TARGET_OBJECTS:sinter_llvm>)
target_link_libraries(sinter_codegen PUBLIC sinter_graph PRIVATE ${SINTER_LLVM_LIBRARIES})

# Generated headers carry a copy of the C interface.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ../runtime/abi.h)
file(READ ../runtime/abi.h abi_text)
file(CONFIGURE OUTPUT abi_text.inc CONTENT "R\"abi(@abi_text@)abi\"\n" @ONLY)
set_source_files_properties(aot/header.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
