// Built for AArch64: `runner LIBRARY REQUEST` carries out the request, and writes the results over it.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <vector>

#include "request.h"

namespace {

using sinter::codegen::test::Block;
using sinter::codegen::test::Request;

/// Memory that ends at an inaccessible page.
char* allocate_guarded(std::size_t bytes) {
  const std::size_t page = sysconf(_SC_PAGESIZE);
  const std::size_t size = (bytes + page - 1) / page * page;
  auto* start = static_cast<char*>(mmap(nullptr, size + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(start, size, PROT_READ | PROT_WRITE);
  return start + size - bytes;
}

void carry_out(void* library, const std::vector<Block>& blocks, Request& request) {
  std::vector<const sinter_tensor*> tensors;
  std::vector<std::int64_t> addresses;
  for (const Block& block : blocks) {
    tensors.push_back(&block.tensor);
    addresses.push_back(reinterpret_cast<std::int64_t>(block.tensor.data));
  }
  if (request.tasks >= 0) {
    sinter_worker worker = {.fuel = INT64_MAX};
    request.status = reinterpret_cast<sinter_kernel>(dlsym(library, "kernel"))(addresses.data(), 0,
                                                                               request.tasks, &worker);
    return;
  }
  const auto* exports = static_cast<const sinter_library*>(dlsym(library, "sinter_exports"));
  sinter_call call = {.size = sizeof call};
  request.status = sinter_run(exports->functions[0], &call, tensors.data());
  std::memcpy(request.error, call.error, sizeof call.error);
}

}  // namespace

int main(int count, char** words) {
  void* library = count == 3 ? dlopen(words[1], RTLD_NOW) : nullptr;
  if (library == nullptr) {
    std::fprintf(stderr, "runner: %s\n", count == 3 ? dlerror() : "expected LIBRARY REQUEST");
    return 1;
  }
  std::FILE* file = std::fopen(words[2], "r+b");
  Request request{};
  std::vector<Block> blocks;
  std::vector<char*> memory;
  bool is_whole = true;
  const auto transfer = [&](auto read_or_write) {
    std::rewind(file);
    is_whole &= read_or_write(&request, 1, sizeof request, file) == sizeof request;
    blocks.resize(request.block_count);
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      Block& block = blocks[i];
      is_whole &= read_or_write(&block, 1, sizeof block, file) == sizeof block;
      if (i == memory.size()) memory.push_back(allocate_guarded(block.bytes));
      is_whole &= static_cast<std::int64_t>(read_or_write(memory[i], 1, block.bytes, file)) == block.bytes;
      block.tensor.data = memory[i] + block.origin;
    }
  };
  transfer(std::fread);
  carry_out(library, blocks, request);
  transfer(std::fwrite);
  return std::fclose(file) == 0 && is_whole ? 0 : 1;
}
