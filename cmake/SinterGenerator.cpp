// The main function that sinter_add_kernels() gives to sources with SINTER_EXPORT in them.
//
//   generator STEM STATIC|SHARED [TARGET...]     writes STEM.o and STEM.h
#include <cstdio>

#include "sinter/codegen/aot/library.h"
#include "sinter/dsl/io/file.h"
#include "sinter/dsl/jit/export.h"
#include "sinter/runtime/error.h"

int main(int count, char** words) {
  std::string stage;
  try {
    if (count < 3) throw sinter::Error("expected STEM STATIC|SHARED [TARGET...]");
    if (sinter::exports().empty()) throw sinter::Error("the sources have no SINTER_EXPORT");
    std::vector<sinter::codegen::Graph> graphs;
    for (const sinter::Export& function : sinter::exports()) {
      stage = "while tracing " + function.name + ": ";
      graphs.push_back(function.trace());
    }
    stage.clear();
    const std::string stem = words[1];
    const std::vector<std::string> targets(words + 3, words + count);
    const auto library = sinter::codegen::compile_library(graphs, targets, std::string(words[2]) == "SHARED");
    sinter::io::save_text(stem + ".o", library.object);
    sinter::io::save_text(stem + ".h", library.header);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "sinter_add_kernels: %s%s\n", stage.c_str(), error.what());
    return 1;
  }
}
