if(TARGET sinter_codegen)
  add_subdirectory(cli)
endif()
