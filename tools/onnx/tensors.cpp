#include "sinter/tools/onnx/tensors.h"

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "sinter/runtime/error.h"

namespace sinter::onnx {
namespace {

namespace fs = std::filesystem;
using ::onnx::TensorProto;

/// Fields of numbers are at least as wide as their elements, which are their low bytes.
template <class Numbers>
io::Array from_numbers(Type type, const std::vector<std::int64_t>& shape, const Numbers& numbers) {
  const std::int64_t width = size_of(type);
  if (io::byte_size(type, shape) != numbers.size() * width) {
    throw Error(fmt::format("it is {}, but has {} values", io::describe(type, shape), numbers.size()));
  }
  return io::make_array(type, shape, [&](std::span<std::byte> bytes) {
    for (int i = 0; i < numbers.size(); ++i) {
      const auto number = type == Type::boolean ? numbers[i] != 0 : numbers[i];
      std::memcpy(&bytes[i * width], &number, width);
    }
  });
}

io::Array from_fields(Type type, const std::vector<std::int64_t>& shape, const TensorProto& tensor) {
  switch (type) {
    case Type::f32:
      return from_numbers(type, shape, tensor.float_data());
    case Type::f64:
      return from_numbers(type, shape, tensor.double_data());
    case Type::i64:
      return from_numbers(type, shape, tensor.int64_data());
    case Type::u32:
    case Type::u64:
      return from_numbers(type, shape, tensor.uint64_data());
    default:
      return from_numbers(type, shape, tensor.int32_data());
  }
}

std::int64_t parse_bytes(const std::string& text) {
  std::int64_t value = -1;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, value).ptr != end || value < 0) {
    throw Error(fmt::format("its external data has the offset or length {:?}", text));
  }
  return value;
}

io::Array unpack_nibbles(Type type, const std::vector<std::int64_t>& shape, const io::Array& pairs) {
  return io::make_array(type, shape, [&](std::span<std::byte> bytes) {
    const int sign = type == Type::i8 ? 8 : 0;
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      const int nibble = (std::to_integer<int>(pairs.data->bytes.get()[i / 2]) >> (i % 2 * 4)) & 15;
      bytes[i] = static_cast<std::byte>((nibble ^ sign) - sign);
    }
  });
}

bool is_inside(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

/// The Hugging Face cache links the files under REPOSITORY/snapshots to REPOSITORY/blobs/HASH, which may in
/// turn link to a store for all repositories, blobs/XX/HASH.
bool is_blob(const fs::path& file, const fs::path& repository) {
  return file.parent_path() == repository / "blobs" ||
         (file.parent_path().parent_path() == repository.parent_path() / "blobs" &&
          file.parent_path().filename() == file.filename().string().substr(0, 2));
}

}  // namespace

std::optional<Type> nibble_type(std::int64_t data_type) {
  constexpr int kUnsigned = 21;
  constexpr int kSigned = 22;
  if (data_type != kUnsigned && data_type != kSigned) return std::nullopt;
  return data_type == kSigned ? Type::i8 : Type::u8;
}

Type element_type(std::int64_t data_type) {
  // By number, since the installed classes predate the later ones.
  static constexpr std::string_view kNames[] = {"undefined",
                                                "f32",
                                                "u8",
                                                "i8",
                                                "u16",
                                                "i16",
                                                "i32",
                                                "i64",
                                                "string",
                                                "bool",
                                                "f16",
                                                "f64",
                                                "u32",
                                                "u64",
                                                "complex64",
                                                "complex128",
                                                "bf16",
                                                "float8e4m3fn",
                                                "float8e4m3fnuz",
                                                "float8e5m2",
                                                "float8e5m2fnuz",
                                                "uint4",
                                                "int4",
                                                "float4e2m1",
                                                "float8e8m0",
                                                "uint2",
                                                "int2"};
  if (data_type < 0 || data_type >= std::ssize(kNames)) {
    throw Error(fmt::format("the element type {} is unknown", data_type));
  }
  const auto* const found = std::ranges::find(kTypes, kNames[data_type], &TypeInfo::name);
  if (found == kTypes.end()) {
    throw Error(fmt::format("the element type {} is not supported", kNames[data_type]));
  }
  return static_cast<Type>(found - kTypes.begin());
}

TensorReader::TensorReader(const std::string& model_path, io::ReadOptions options) : options_(options) {
  std::error_code error;  // A path that cannot be followed is empty, and nothing is inside that.
  folder_ = fs::canonical(fs::absolute(model_path).parent_path(), error);
  model_file_ = fs::canonical(model_path, error);
}

const io::Array& TensorReader::read(TensorProto& tensor) {
  if (const auto found = arrays_.find(&tensor); found != arrays_.end()) return found->second;
  try {
    if (tensor.has_segment()) throw Error("segments are not supported");
    const std::vector<std::int64_t> shape(tensor.dims().begin(), tensor.dims().end());
    if (const std::optional<Type> type = nibble_type(tensor.data_type())) {
      const std::int64_t count = io::byte_size(*type, shape);
      return arrays_[&tensor] = unpack_nibbles(*type, shape, elements(tensor, Type::u8, {count - count / 2}));
    }
    return arrays_[&tensor] = elements(tensor, element_type(tensor.data_type()), shape);
  } catch (const Error& error) {
    throw Error(fmt::format("tensor {:?}: {}", tensor.name(), error.what()));
  }
}

io::Array TensorReader::elements(TensorProto& tensor, Type type, const std::vector<std::int64_t>& shape) {
  const std::int64_t size = io::byte_size(type, shape);
  if (tensor.data_location() == TensorProto::EXTERNAL) {
    return io::share_array(type, shape, external_bytes(tensor, size));
  }
  if (!tensor.has_raw_data()) return from_fields(type, shape, tensor);
  const auto stored = std::ssize(tensor.raw_data());
  if (stored != size)
    throw Error(fmt::format("it is {}, but has {} bytes", io::describe(type, shape), stored));
  const auto bytes = io::FileBytes::from_memory(std::move(*tensor.mutable_raw_data()));
  return io::share_array(type, shape, bytes.part(0, size));
}

/// `file` is where `location` leads once links are followed.
bool TensorReader::may_read(const fs::path& location, const fs::path& file) const {
  if (location.is_absolute() || folder_.empty()) return false;
  if (is_inside(file, folder_)) return true;
  // A blob must have a link of its own in the model's folder, so that a model cannot name another's.
  std::error_code error;
  if (!is_inside(fs::canonical((folder_ / location).parent_path(), error), folder_)) return false;
  for (fs::path above = folder_; above.has_filename(); above = above.parent_path()) {
    const fs::path repository = above.parent_path();
    if (above.filename() == "snapshots" && is_blob(model_file_, repository) && is_blob(file, repository)) {
      return true;
    }
  }
  return false;
}

codegen::ConstantData TensorReader::external_bytes(const TensorProto& tensor, std::int64_t size) {
  std::string location;
  std::int64_t offset = 0;
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = parse_bytes(entry.value());
    if (entry.key() == "length") size = parse_bytes(entry.value());
  }
  std::error_code error;
  const fs::path path = fs::weakly_canonical(folder_ / location, error);
  if (!may_read(location, path)) {
    throw Error(fmt::format("its external data {:?} is outside the model's folder", location));
  }
  if (!fs::is_regular_file(path, error)) {
    throw Error(fmt::format("its external data {:?} is not a file in the model's folder", location));
  }
  if (files_.size() > 64) files_.clear();  // Each is open, and a model may have a file for every tensor.
  return files_.try_emplace(path, path.string(), options_).first->second.part(offset, size);
}

}  // namespace sinter::onnx
