find_package(nlohmann_json 3.11 REQUIRED)

add_library(sinter_io array.cpp file.cpp npy.cpp safetensors.cpp)
target_link_libraries(sinter_io PUBLIC sinter_runtime PRIVATE fmt::fmt
                                $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
