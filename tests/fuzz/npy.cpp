#include "sinter/dsl/io/npy.h"

#include "sinter/runtime/error.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    const sinter::io::Array array = parse_npy(sinter::io::FileBytes::from_memory({data, size}));
    std::vector<std::byte> copy;
    sinter::io::stream_elements(array.view(), [&](auto piece) { copy.assign(piece.begin(), piece.end()); });
  } catch (const sinter::Error&) {
    // Any other exception is a finding.
  }
  return 0;
}
