#include "sinter/dsl/typed/files.h"

#include <fmt/core.h>

#include "sinter/dsl/io/npy.h"
#include "sinter/runtime/memory.h"

namespace sinter {
namespace detail {

Elements body_from_bytes(std::span<const std::byte> bytes, Type type, Extents declared, Extents given) {
  if (bytes.size() % size_of(type) != 0) {
    throw Error(
        fmt::format("from_bytes: {} bytes are not a whole number of {}", bytes.size(), name_of(type)));
  }
  Elements body(make_layout(type, declared, given, std::ssize(bytes) / size_of(type)), false);
  auto* out = static_cast<std::byte*>(body.tensor.data);
  if (type == Type::boolean) {
    std::ranges::transform(bytes, out, [](std::byte byte) { return std::byte{byte != std::byte{0}}; });
  } else {
    std::ranges::copy(bytes, out);
  }
  return body;
}

Elements load_npy_body(const std::string& path, Type type, Extents extents) {
  const io::Array array = io::expect(io::load_npy(path), type, extents, path);
  Elements body;
  if (array.data->size == 0 || reinterpret_cast<std::uintptr_t>(array.data->bytes.get()) % kAlignment != 0) {
    copy_dense(array.view(), body);
    return body;
  }
  // Nothing else has these bytes, so they need not be in memory twice.
  struct FileMemory : Memory {
    explicit FileMemory(const codegen::ConstantData& file)
        : Memory{const_cast<std::byte*>(file.bytes.get()), file.size}, owner(file.bytes) {}

    std::shared_ptr<const std::byte> owner;
  };
  body.memory = std::make_shared<FileMemory>(*array.data);
  body.reshape(make_layout(type, array.shape, array.shape));
  return body;
}

void save_npy_tensor(const std::string& path, const sinter_tensor& tensor) { io::save_npy(path, tensor); }

}  // namespace detail

std::shared_ptr<const detail::ConstantBody> Safetensors::find(const std::string& name, Type type,
                                                              detail::Extents extents) const {
  const io::Array array = io::expect(file_.get(name), type, extents, fmt::format("{}: '{}'", path_, name));
  return std::make_shared<detail::ConstantBody>(array.view(), array.data);
}

void save_safetensors(const std::string& path, const std::vector<NamedTensor>& tensors,
                      const io::Metadata& metadata) {
  io::save_safetensors(path, std::vector<io::NamedTensor>(tensors.begin(), tensors.end()), metadata);
}

}  // namespace sinter
