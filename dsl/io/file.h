#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "sinter/codegen/graph/constant.h"

namespace sinter::io {

struct ReadOptions {
  /// Shares a mapping of the file in place of copying from it, so that bytes take memory only while they are
  /// read. If the file is then rewritten in place they change, and if it is truncated they raise SIGBUS.
  bool map = false;
};

/// The bytes that a file had when it was opened, read as they are asked for. Asking after the file has been
/// rewritten in place is an error. Any number of threads may read it.
class FileBytes {
 public:
  explicit FileBytes(const std::string& path, ReadOptions options = {});
  /// Stands for a file that holds `bytes`.
  static FileBytes from_memory(std::string bytes);

  [[nodiscard]] std::int64_t size() const { return whole_.size; }
  /// All of it, for as long as this object lives.
  [[nodiscard]] std::string_view text() const;
  /// A range, which may outlive this object, and leaves memory when it is dropped. Throws if it passes the
  /// end.
  [[nodiscard]] codegen::ConstantData part(std::int64_t offset, std::int64_t size) const;

 private:
  class OpenFile;

  FileBytes() = default;

  std::shared_ptr<OpenFile> file_;  ///< Null if `whole_` has the bytes.
  codegen::ConstantData whole_;
};

inline std::string_view as_text(const codegen::ConstantData& data) {
  return {reinterpret_cast<const char*>(data.bytes.get()), static_cast<std::size_t>(data.size)};
}

/// Writes beside `path`, and takes its place on `commit`. Until then, whatever fails, the old file is whole.
/// The new file has the old one's owner, permissions and attributes, as far as this user may give them.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void commit();

 private:
  std::string path_;
  std::string target_;     ///< `path_` with its links followed.
  std::string temporary_;  ///< Empty for a pipe or a device, which is written directly.
  int descriptor_ = -1;
};

void save_text(const std::string& path, std::string_view text);

}  // namespace sinter::io
