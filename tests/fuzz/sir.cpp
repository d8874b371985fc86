#include <cstdlib>

#include "sinter/codegen/graph/simplify.h"
#include "sinter/codegen/text/text.h"
#include "sinter/runtime/error.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace sinter::codegen;
  std::string text;
  try {
    const Graph graph = parse_graph({data, size});
    text = to_text(graph);
    (void)simplify(graph);
  } catch (const sinter::Error&) {
    // Any other exception is a finding.
  }
  // What was read must print as text that reads back the same.
  if (!text.empty() && to_text(parse_graph(text)) != text) std::abort();
  return 0;
}
