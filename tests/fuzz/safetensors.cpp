#include "sinter/dsl/io/safetensors.h"

#include "sinter/runtime/error.h"

namespace {

void read_all(const std::string& bytes) {
  try {
    const sinter::io::SafetensorsFile file(sinter::io::FileBytes::from_memory(bytes), "fuzzed");
    std::vector<std::byte> copy;
    for (const std::string& name : file.names()) {
      const sinter::io::Array array = file.get(name);
      sinter::io::stream_elements(array.view(), [&](auto piece) { copy.assign(piece.begin(), piece.end()); });
    }
  } catch (const sinter::Error&) {
    // Any other exception is a finding.
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string bytes(data, size);
  read_all(bytes);
  // Few mutations keep the header's length right, so the input is also read with one put in front.
  const std::uint64_t length = bytes.rfind('}') + 1;
  read_all(std::string(reinterpret_cast<const char*>(&length), sizeof length) + bytes);
  return 0;
}
