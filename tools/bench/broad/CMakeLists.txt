find_package(OpenMP COMPONENTS CXX)
if(NOT OpenMP_CXX_FOUND)
  return()
endif()

set(batches fields commerce signals sciences)
list(TRANSFORM batches APPEND .cpp OUTPUT_VARIABLE programs)
list(TRANSFORM batches APPEND _loops.cpp OUTPUT_VARIABLE loops)

add_executable(sinter-broad EXCLUDE_FROM_ALL main.cpp harness.cpp ${programs} ${loops})
target_link_libraries(sinter-broad PRIVATE sinter_sinter OpenMP::OpenMP_CXX)
# The loops must not see the extents that their callers pass.
set_target_properties(sinter-broad PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
set_source_files_properties(main.cpp harness.cpp ${programs} PROPERTIES COMPILE_OPTIONS -O1)
# The last option gives back the fused multiply-adds that the rest of the project turns off.
set_source_files_properties(${loops} PROPERTIES COMPILE_OPTIONS
                            "-O3;-march=native;-mprefer-vector-width=512;-ffast-math;-ffp-contract=fast")
