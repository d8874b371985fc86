find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(sinter_cli ${sources})
set_target_properties(sinter_cli PROPERTIES OUTPUT_NAME sinter)
target_link_libraries(sinter_cli PRIVATE sinter_codegen sinter_io fmt::fmt CLI11::CLI11)
# Parsing a command line is not worth the time that optimising CLI11 takes.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0
                            COMPILE_DEFINITIONS SINTER_VERSION="${PROJECT_VERSION}")
include(GNUInstallDirs)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(compile.cpp PROPERTIES COMPILE_DEFINITIONS
                            "SINTER_LIBRARY_DIR=\"${bin_to_lib}\";SINTER_RUNTIME_FILE=\"$<TARGET_FILE_NAME:sinter_runtime>\"")
if(TARGET sinter_onnx)
  target_link_libraries(sinter_cli PRIVATE sinter_onnx)
  set_source_files_properties(source.cpp PROPERTIES COMPILE_DEFINITIONS SINTER_HAS_ONNX)
endif()
