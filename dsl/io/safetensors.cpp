#include "sinter/dsl/io/safetensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <mutex>
#include <nlohmann/json.hpp>
#include <optional>

#include "sinter/runtime/error.h"

namespace sinter::io {
namespace {

using Json = nlohmann::json;

constexpr std::int64_t kLengthBytes = 8;
constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
constexpr std::string_view kMetadataKey = "__metadata__";
constexpr std::array<std::string_view, kTypes.size()> kTypeNames = {
    "BOOL", "I8", "U8", "I16", "U16", "I32", "U32", "I64", "U64", "F16", "BF16", "F32", "F64"};

struct Entry {
  std::string type_name;
  std::optional<std::vector<std::int64_t>> shape;
  std::vector<std::int64_t> offsets;
  std::weak_ptr<const codegen::ConstantData> in_use;

  /// Empty for a type that Sinter lacks. The file's other tensors can still be read.
  [[nodiscard]] std::optional<Type> type() const {
    const auto* const found = std::ranges::find(kTypeNames, type_name);
    return found == kTypeNames.end() ? std::nullopt
                                     : std::optional(static_cast<Type>(found - kTypeNames.begin()));
  }
};

struct Header {
  std::map<std::string, Entry> entries;
  Metadata metadata;
};

/// Takes the header token by token, so that one of the wrong form is refused before a tree is built for it.
class HeaderReader final : public nlohmann::json_sax<Json> {
 public:
  Header header;

  bool start_object(std::size_t /*size*/) override {
    if (++depth_ > 2) unexpected("an object");
    if (depth_ == 2 && !in_metadata() && !header.entries.try_emplace(name_).second) {
      throw Error(fmt::format("{:?} appears twice", name_));
    }
    return true;
  }
  bool start_array(std::size_t /*size*/) override {
    if (++depth_ != 3 || in_metadata()) unexpected("a list");
    Entry& entry = header.entries[name_];
    numbers_ = field_ == "shape"          ? &entry.shape.emplace()
               : field_ == "data_offsets" ? &entry.offsets
                                          : nullptr;
    return true;
  }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return --depth_ >= 0; }

  bool key(std::string& text) override {
    (depth_ == 1 ? name_ : field_) = std::move(text);
    return true;
  }
  bool string(std::string& text) override {
    if (depth_ != 2) unexpected("a string");
    if (in_metadata()) {
      header.metadata[field_] = std::move(text);
    } else if (field_ == "dtype") {
      header.entries[name_].type_name = std::move(text);
    }
    return true;
  }
  bool number_unsigned(std::uint64_t number) override {
    if (depth_ != 3 || numbers_ == nullptr || number > std::numeric_limits<std::int64_t>::max()) {
      unexpected(std::to_string(number));
    }
    if (numbers_->size() == SINTER_MAX_RANK) {
      throw Error(fmt::format("the rank of {:?} is over the limit of {}", name_, int{SINTER_MAX_RANK}));
    }
    numbers_->push_back(static_cast<std::int64_t>(number));
    return true;
  }
  bool null() override {
    if (depth_ != 1 || !in_metadata()) unexpected("null");
    return true;
  }

  bool boolean(bool /*value*/) override { unexpected("a boolean"); }
  bool number_integer(std::int64_t number) override { unexpected(std::to_string(number)); }
  bool number_float(double number, const std::string& /*text*/) override {
    unexpected(fmt::to_string(number));
  }
  bool binary(Json::binary_t& /*value*/) override { unexpected("binary data"); }
  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    throw Error(fmt::format("the header is not valid JSON at its byte {}", position));
  }

 private:
  [[nodiscard]] bool in_metadata() const { return name_ == kMetadataKey; }
  [[noreturn]] void unexpected(std::string_view what) const {
    throw Error(fmt::format("the header is malformed: unexpected {} in {:?}", what, name_));
  }

  int depth_ = 0;
  std::string name_;
  std::string field_;
  std::vector<std::int64_t>* numbers_ = nullptr;
};

/// The format requires the tensors to cover the data exactly, with no hole or overlap.
void check_layout(const Header& header, std::int64_t data_bytes) {
  std::vector<std::tuple<std::int64_t, std::int64_t, std::string_view>> ranges;
  for (const auto& [name, entry] : header.entries) {
    if (entry.type_name.empty() || !entry.shape || entry.offsets.size() != 2 ||
        entry.offsets[0] > entry.offsets[1]) {
      throw Error(fmt::format("{:?} needs a dtype, a shape and two ascending data_offsets", name));
    }
    const std::int64_t stored = entry.offsets[1] - entry.offsets[0];
    if (const std::optional<Type> type = entry.type(); type && byte_size(*type, *entry.shape) != stored) {
      throw Error(fmt::format("{:?} is {}, but has {} bytes", name, describe(*type, *entry.shape), stored));
    }
    ranges.emplace_back(entry.offsets[0], entry.offsets[1], name);
  }
  std::ranges::sort(ranges);
  std::int64_t covered = 0;
  for (const auto& [begin, end, name] : ranges) {
    if (begin != covered) {
      throw Error(fmt::format("{:?} {} the tensor before it", name,
                              begin < covered ? "overlaps" : "leaves a hole after"));
    }
    covered = end;
  }
  if (covered != data_bytes) {
    throw Error(fmt::format("the file is {}: its tensors take {} bytes, but it has {}",
                            covered > data_bytes ? "truncated" : "too long", covered, data_bytes));
  }
}

}  // namespace

struct SafetensorsFile::Contents {
  Contents(FileBytes bytes, std::string name) : file(std::move(bytes)), path(std::move(name)) {
    std::uint64_t length = 0;
    std::memcpy(&length, file.part(0, kLengthBytes).bytes.get(), kLengthBytes);
    if (length > kMaxHeaderBytes) {
      throw Error(fmt::format("not a safetensors file, or its header is over the limit of {} bytes",
                              kMaxHeaderBytes));
    }
    const codegen::ConstantData stored = file.part(kLengthBytes, static_cast<std::int64_t>(length));
    data_offset = kLengthBytes + stored.size;
    HeaderReader reader;
    Json::sax_parse(as_text(stored), &reader);
    header = std::move(reader.header);
    check_layout(header, file.size() - data_offset);
  }

  Entry& entry(const std::string& name) {
    const auto found = header.entries.find(name);
    if (found == header.entries.end())
      throw Error(fmt::format("{}: there is no tensor named {:?}", path, name));
    return found->second;
  }

  FileBytes file;
  std::string path;
  std::int64_t data_offset = 0;
  Header header;
  std::mutex mutex;  ///< For `Entry::in_use`.
};

SafetensorsFile::SafetensorsFile(const std::string& path, ReadOptions options)
    : SafetensorsFile(FileBytes(path, options), path) {}

SafetensorsFile::SafetensorsFile(const FileBytes& file, const std::string& path) {
  try {
    contents_ = std::make_shared<Contents>(file, path);
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", path, error.what()));
  }
}

std::vector<std::string> SafetensorsFile::names() const {
  std::vector<std::string> names;
  for (const auto& [name, entry] : contents_->header.entries) names.push_back(name);
  return names;
}

bool SafetensorsFile::contains(const std::string& name) const {
  return contents_->header.entries.contains(name);
}

const Metadata& SafetensorsFile::metadata() const { return contents_->header.metadata; }

Type SafetensorsFile::type(const std::string& name) const {
  const Entry& entry = contents_->entry(name);
  if (const std::optional<Type> known = entry.type()) return *known;
  throw Error(fmt::format("{}: {:?} has the unsupported type {:?}", contents_->path, name, entry.type_name));
}

const std::vector<std::int64_t>& SafetensorsFile::shape(const std::string& name) const {
  return *contents_->entry(name).shape;
}

Array SafetensorsFile::get(const std::string& name) const {
  Entry& entry = contents_->entry(name);
  const std::scoped_lock lock(contents_->mutex);
  if (auto data = entry.in_use.lock()) return {type(name), *entry.shape, std::move(data)};
  Array array = share_array(
      type(name), *entry.shape,
      contents_->file.part(contents_->data_offset + entry.offsets[0], entry.offsets[1] - entry.offsets[0]));
  entry.in_use = array.data;
  return array;
}

void save_safetensors(const std::string& path, std::span<const NamedTensor> tensors,
                      const Metadata& metadata) {
  // Widest elements first: then every tensor is aligned, with no padding, which the format forbids.
  std::vector<NamedTensor> ordered(tensors.begin(), tensors.end());
  std::ranges::stable_sort(ordered, std::greater(),
                           [](const NamedTensor& named) { return kTypes[named.tensor.type].bytes; });

  Json header = Json::object();
  if (!metadata.empty()) header[kMetadataKey] = metadata;
  std::int64_t offset = 0;
  for (const auto& [name, tensor] : ordered) {
    if (name == kMetadataKey || header.contains(name)) {
      throw Error(fmt::format("cannot write {}: the name {:?} is already taken", path, name));
    }
    const std::vector<std::int64_t> shape(tensor.shape, tensor.shape + tensor.rank);
    const std::int64_t end = offset + byte_size(static_cast<Type>(tensor.type), shape);
    header[name] = {{"dtype", kTypeNames[tensor.type]}, {"shape", shape}, {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text;
  try {
    text = header.dump();
  } catch (const Json::type_error&) {
    throw Error(fmt::format("cannot write {}: names and metadata must be UTF-8", path));
  }
  text.append(-text.size() % kLengthBytes, ' ');
  const std::uint64_t length = text.size();
  if (length > kMaxHeaderBytes) {
    throw Error(
        fmt::format("cannot write {}: the header is over the limit of {} bytes", path, kMaxHeaderBytes));
  }

  AtomicFile file(path);
  file.write(std::as_bytes(std::span(&length, 1)));
  file.write(text);
  for (const NamedTensor& named : ordered) {
    stream_elements(named.tensor, [&](std::span<const std::byte> piece) { file.write(piece); });
  }
  file.commit();
}

}  // namespace sinter::io
