#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "sinter/codegen/graph/constant.h"

namespace sinter::io {

/// The bytes of a file. A regular file is mapped, so it must not be rewritten in place while they are in use.
class FileBytes {
 public:
  explicit FileBytes(const std::string& path);
  /// Stands for a file that holds `bytes`.
  static FileBytes from_memory(std::string bytes);

  [[nodiscard]] std::string_view text() const;
  /// Shares a range, and throws if it passes the end. Its pages leave memory when the range is dropped.
  [[nodiscard]] codegen::ConstantData part(std::int64_t offset, std::int64_t size) const;

 private:
  FileBytes() = default;

  codegen::ConstantData whole_;
};

/// Writes beside `path`, and takes its place on `commit`. Until then, whatever fails, the old file is whole.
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
