#include "sinter/tests/backend/support/emulator.h"

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <stdexcept>
#include <vector>

#include "sinter/dsl/io/file.h"
#include "sinter/runtime/error.h"
#include "sinter/runtime/layout.h"
#include "sinter/tests/backend/emulator/request.h"

namespace sinter::codegen::test {
namespace {

void execute(const std::string& folder, const std::string& command) {
  if (std::system(("cd '" + folder + "' && " + command).c_str()) != 0) {
    throw std::runtime_error("failed: " + command);
  }
}

}  // namespace

bool has_emulator() { return std::strlen(SINTER_EMULATE) > 0; }

Emulated::Emulated(const std::string& object)
    : folder_(std::filesystem::temp_directory_path() / "sinter-XXXXXX") {
  if (mkdtemp(folder_.data()) == nullptr) throw std::runtime_error("cannot create " + folder_);
  io::save_text(folder_ + "/code.o", object);
  // Any call but those into the runtime is an error.
  execute(folder_,
          "aarch64-linux-gnu-ld -shared -z defs --ignore-unresolved-symbol=sinter_run "
          "--ignore-unresolved-symbol=sinter_prepare code.o -o code.so");
}

Emulated::~Emulated() { std::filesystem::remove_all(folder_); }

void Emulated::run(std::span<const sinter_tensor> tensors, std::int64_t tasks) const {
  Request request = {tasks, std::ssize(tensors)};
  std::string file(reinterpret_cast<const char*>(&request), sizeof request);
  std::vector<std::pair<std::span<char>, std::size_t>> places;
  for (const sinter_tensor& tensor : tensors) {
    const layout::Reach reach = layout::reach(tensor).value();
    const Block block = {tensor, -reach.begin, reach.end - reach.begin};
    file.append(reinterpret_cast<const char*>(&block), sizeof block);
    const std::span bytes(static_cast<char*>(tensor.data) + reach.begin, block.bytes);
    places.emplace_back(bytes, file.size());
    file.append(bytes.begin(), bytes.end());
  }
  io::save_text(folder_ + "/request", file);
  execute(folder_, SINTER_EMULATE " ./code.so request");
  const io::FileBytes reply(folder_ + "/request");
  reply.text().copy(reinterpret_cast<char*>(&request), sizeof request);
  for (const auto& [bytes, offset] : places) {
    // An input may be read-only, or share its memory with an output.
    if (reply.text().compare(offset, bytes.size(), file, offset, bytes.size()) == 0) continue;
    reply.text().copy(bytes.data(), bytes.size(), offset);
  }
  if (request.status != 0) throw Error(request.error);
}

}  // namespace sinter::codegen::test
