find_package(CLI11 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)

add_executable(llama pattern.cpp text_steps.cpp tokenizer.cpp config.cpp folder.cpp model.cpp generate.cpp
                     main.cpp)
target_link_libraries(llama PRIVATE sinter::sinter CLI11::CLI11 nlohmann_json::nlohmann_json ${PCRE2_LIBRARY})
# These only read options and trace. They come last, so that the linker keeps the optimised copies of templates.
set_source_files_properties(config.cpp folder.cpp main.cpp generate.cpp model.cpp PROPERTIES COMPILE_OPTIONS -O0)
