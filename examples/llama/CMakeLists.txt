find_package(CLI11 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)

add_executable(llama main.cpp generate.cpp model.cpp folder.cpp tokenizer.cpp)
target_link_libraries(llama PRIVATE sinter::sinter CLI11::CLI11 nlohmann_json::nlohmann_json ${PCRE2_LIBRARY})
# These only read options and trace, so optimising them would cost build time and gain nothing.
set_source_files_properties(main.cpp generate.cpp model.cpp folder.cpp PROPERTIES COMPILE_OPTIONS -O0)
