#include "sinter/dsl/io/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <fstream>
#include <optional>

#include "sinter/runtime/error.h"

namespace sinter::io {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kHeaderAlignment = 64;
/// More than any header needs, and no size that a writer would round up to.
constexpr std::size_t kMarkedHeaderBytes = 7 * kHeaderAlignment;

struct Header {
  Type type;
  bool big_endian;
  bool fortran_order;
  std::vector<std::int64_t> shape;
};

std::string type_code(Type type) {
  const TypeInfo& stored = info(type == Type::bf16 ? Type::u16 : type);
  return fmt::format("{}{}", stored.kind, stored.bytes);
}

Type type_of(std::string_view description) {
  std::string_view code = description;
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  if (code == "V2") return Type::u16;  // How ml_dtypes saves bfloat16.
  for (std::size_t index = 0; index < kTypes.size(); ++index) {
    if (const auto type = static_cast<Type>(index); type_code(type) == code) return type;
  }
  throw Error(fmt::format("the element type {:?} is not a bool, an integer or a float of up to 64 bits",
                          description.substr(0, 32)));
}

/// Reads a Python literal such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::optional<std::string_view> description;
    std::optional<bool> fortran_order;
    std::optional<std::vector<std::int64_t>> shape;
    require("{");
    list("}", [&] {
      const std::string_view key = string();
      require(":");
      if (key == "descr") {
        if (accept("[")) throw Error("arrays of records are not supported");
        description = string();
      } else if (key == "fortran_order") {
        fortran_order = accept("True");
        if (!*fortran_order) require("False");
      } else if (key == "shape") {
        shape = extents();
      } else {
        throw Error(fmt::format("the header has the unknown key {:?}", key.substr(0, 32)));
      }
    });
    if (!description || !fortran_order || !shape) {
      throw Error("the header lacks one of 'descr', 'fortran_order' and 'shape'");
    }
    return {type_of(*description), description->starts_with('>'), *fortran_order, *shape};
  }

 private:
  [[noreturn]] void fail(std::string_view expected) const {
    throw Error(fmt::format("the header is malformed: expected {} at {:?}", expected, rest_.substr(0, 16)));
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void require(std::string_view token) {
    if (!accept(token)) fail(token);
  }

  void list(std::string_view closer, const std::function<void()>& item) {
    while (!accept(closer)) {
      item();
      if (accept(closer)) return;
      require(",");
    }
  }

  std::string_view string() {
    skip_spaces();
    const std::size_t end =
        rest_.find_first_of("'\"") == 0 ? rest_.find(rest_[0], 1) : std::string_view::npos;
    if (end == std::string_view::npos) fail("a string");
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  std::vector<std::int64_t> extents() {
    std::vector<std::int64_t> shape;
    require("(");
    list(")", [&] {
      if (shape.size() == SINTER_MAX_RANK) {
        throw Error(fmt::format("the rank is over the limit of {}", int{SINTER_MAX_RANK}));
      }
      const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), shape.emplace_back());
      if (error != std::errc()) fail("an extent that fits 64 bits");
      rest_.remove_prefix(end - rest_.begin());
      accept("L");  // Python 2 wrote long integers so.
    });
    return shape;
  }

  std::string_view rest_;
};

/// Copies stored elements into row-major order and the host's byte order.
Array rearrange(const Header& header, const codegen::ConstantData& stored) {
  std::vector<std::int64_t> stored_shape = header.shape;
  if (header.fortran_order) std::ranges::reverse(stored_shape);
  const Array source = share_array(header.type, stored_shape, stored);
  sinter_tensor view = source.view();
  if (header.fortran_order) {
    std::reverse(view.shape, view.shape + view.rank);
    std::reverse(view.strides, view.strides + view.rank);
  }
  return make_array(header.type, header.shape, [&](std::span<std::byte> bytes) {
    auto next = bytes.begin();
    stream_elements(view,
                    [&](std::span<const std::byte> piece) { next = std::ranges::copy(piece, next).out; });
    if (!header.big_endian) return;
    const int width = size_of(header.type);
    for (auto element = bytes.begin(); element != bytes.end(); element += width) {
      std::reverse(element, element + width);
    }
  });
}

/// What comes before the text of a version 1 header.
std::string preamble(std::size_t header_bytes) {
  const std::size_t length = header_bytes - kMagic.size() - 4;
  return std::string(kMagic) + std::string{1, 0, static_cast<char>(length), static_cast<char>(length >> 8)};
}

}  // namespace

Array parse_npy(const FileBytes& file) {
  const codegen::ConstantData start = file.part(0, std::min(file.size(), std::ssize(kMagic) + 2));
  const std::string_view text = as_text(start);
  if (text.starts_with("PK")) throw Error("this is a .npz or zip archive; unzip it, and name one .npy file");
  if (!text.starts_with(kMagic) || text.size() < kMagic.size() + 2) throw Error("not a .npy file");
  const int version = static_cast<unsigned char>(text[kMagic.size()]);
  if (version < 1 || version > 3) throw Error(fmt::format("version {} of .npy is unknown", version));

  const std::int64_t length_offset = kMagic.size() + 2;
  const std::int64_t header_offset = length_offset + (version == 1 ? 2 : 4);
  const codegen::ConstantData length = file.part(length_offset, header_offset - length_offset);
  std::int64_t header_size = 0;
  std::memcpy(&header_size, length.bytes.get(), length.size);
  const Header header = HeaderParser(as_text(file.part(header_offset, header_size))).parse();

  // More may follow: np.save appends arrays to an open file, and np.load reads the first.
  const codegen::ConstantData stored =
      file.part(header_offset + header_size, byte_size(header.type, header.shape));
  if (header.big_endian || header.fortran_order) return rearrange(header, stored);
  return share_array(header.type, header.shape, stored);
}

Array load_npy(const std::string& path, ReadOptions options) {
  const FileBytes file(path, options);
  try {
    return parse_npy(file);
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", path, error.what()));
  }
}

void save_npy(const std::string& path, const sinter_tensor& tensor, bool is_marked) {
  const auto type = static_cast<Type>(tensor.type);
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  size_of(type) == 1 ? '|' : '<', type_code(type),
                  fmt::join(tensor.shape, tensor.shape + tensor.rank, ", "), tensor.rank == 1 ? "," : "");
  const std::size_t unpadded = kMagic.size() + 4 + header.size() + 1;
  const std::size_t padded = is_marked ? kMarkedHeaderBytes : unpadded + -unpadded % kHeaderAlignment;
  header.append(padded - unpadded, ' ').push_back('\n');

  AtomicFile file(path);
  file.write(preamble(padded));
  file.write(header);
  stream_elements(tensor, [&](std::span<const std::byte> piece) { file.write(piece); });
  file.commit();
}

bool is_marked_npy(const std::string& path) {
  std::string start(kMarkedHeaderBytes, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start.starts_with(preamble(kMarkedHeaderBytes)) &&
         start.ends_with(std::string(kHeaderAlignment, ' ') + '\n');
}

}  // namespace sinter::io
