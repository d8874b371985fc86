# CMake looks for packages beside every folder on the PATH, but a conda environment's libraries do not mix with the
# system's. So one is searched only if the compiler is its own, or if -DCMAKE_PREFIX_PATH names it.
string(REPLACE ":" ";" folders "$ENV{PATH}")
list(TRANSFORM folders REPLACE "/[^/]+/?$" "")
foreach(prefix ${folders} $ENV{CONDA_PREFIX})
  cmake_path(IS_PREFIX prefix "${CMAKE_CXX_COMPILER}" has_compiler)
  if(IS_DIRECTORY ${prefix}/conda-meta AND NOT has_compiler AND NOT prefix IN_LIST CMAKE_PREFIX_PATH)
    list(APPEND CMAKE_IGNORE_PREFIX_PATH ${prefix})
    list(APPEND CMAKE_IGNORE_PATH ${prefix}/bin)
  endif()
endforeach()
