#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace sinter::codegen {

/// 64 hexadecimal digits that no other bytes share.
std::string digest(std::string_view bytes);

/// Objects by digest, in a folder that any number of processes may share. A fault of any kind is a miss, or
/// an object that is not kept.
///
/// The first two digits of a key choose a subfolder, which has its own share of the capacity. So a write
/// enforces the limit by looking at a few files, and drops those that were used longest ago.
class DiskCache {
 public:
  /// An empty path keeps nothing.
  DiskCache(std::filesystem::path folder, std::uint64_t capacity);
  /// From `SINTER_CACHE_DIR` and `SINTER_CACHE_MB`, or else their defaults.
  static DiskCache from_environment();

  [[nodiscard]] std::optional<std::string> read(const std::string& key) const;
  void write(const std::string& key, std::string_view object) const;

 private:
  [[nodiscard]] std::filesystem::path path_of(const std::string& key) const;
  void make_room(const std::filesystem::path& subfolder) const;

  std::filesystem::path folder_;
  std::uint64_t share_;
};

}  // namespace sinter::codegen
