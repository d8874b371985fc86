#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "sinter/dsl/io/array.h"
#include "sinter/dsl/io/file.h"

namespace onnx {
class TensorProto;
}

namespace sinter::onnx {

/// The type that a `TensorProto.DataType` stands for. Throws if Sinter lacks it.
Type element_type(std::int64_t data_type);

/// The byte that holds an element of a 4-bit integer type, or no value for any other type.
std::optional<Type> nibble_type(std::int64_t data_type);

/// Turns the tensors of one model into arrays, each once.
class TensorReader {
 public:
  TensorReader(const std::string& model_path, io::ReadOptions options);

  /// Takes the bytes out of `tensor`, so that weights are in memory once. 4-bit integers become bytes.
  const io::Array& read(::onnx::TensorProto& tensor);

 private:
  io::Array elements(::onnx::TensorProto& tensor, Type type, const std::vector<std::int64_t>& shape);
  [[nodiscard]] bool may_read(const std::filesystem::path& location, const std::filesystem::path& file) const;
  codegen::ConstantData external_bytes(const ::onnx::TensorProto& tensor, std::int64_t size);

  std::filesystem::path folder_;
  std::filesystem::path model_file_;  ///< With its links followed, like the folder.
  io::ReadOptions options_;
  std::map<std::filesystem::path, io::FileBytes> files_;
  std::map<const ::onnx::TensorProto*, io::Array> arrays_;
};

}  // namespace sinter::onnx
