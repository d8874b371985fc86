#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sinter/dsl/io/array.h"
#include "sinter/dsl/io/file.h"

namespace sinter::io {

using Metadata = std::map<std::string, std::string>;

/// An open safetensors file. Opening it checks the whole header. Any number of threads may read it.
class SafetensorsFile {
 public:
  explicit SafetensorsFile(const std::string& path, ReadOptions options = {});
  /// Errors name `path`.
  SafetensorsFile(const FileBytes& file, const std::string& path);

  /// In sorted order.
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] bool contains(const std::string& name) const;
  [[nodiscard]] const Metadata& metadata() const;
  [[nodiscard]] Type type(const std::string& name) const;
  [[nodiscard]] const std::vector<std::int64_t>& shape(const std::string& name) const;
  /// Reads the tensor, which may outlive this object. While an array is in use, asking again gives the same
  /// `data`, so its packed forms are shared too.
  [[nodiscard]] Array get(const std::string& name) const;

 private:
  struct Contents;
  std::shared_ptr<Contents> contents_;
};

struct NamedTensor {
  std::string name;
  sinter_tensor tensor;
};

/// Takes any strides, and aligns each tensor. A failure leaves the old file whole.
void save_safetensors(const std::string& path, std::span<const NamedTensor> tensors,
                      const Metadata& metadata = {});

}  // namespace sinter::io
