#include "sinter/codegen/llvm/disk_cache.h"

#include <fcntl.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <utility>
#include <vector>

namespace sinter::codegen {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kSubfolders = 256;
constexpr std::uint32_t kDefaultMegabytes = 256;
constexpr std::size_t kDigestLength = 64;
/// Only files whose names start with this are ever removed.
constexpr std::string_view kPrefix = "kernel-";

/// What another user could have written must not be run.
bool is_ours(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/// Makes the missing folders of a path, for their owner alone.
bool make_own_folder(const fs::path& path) {
  if (mkdir(path.c_str(), 0700) != 0 && errno == ENOENT && path.has_parent_path()) {
    make_own_folder(path.parent_path());
    mkdir(path.c_str(), 0700);
  }
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && is_ours(status);
}

/// Covers the key, so that a file is good only under its own name.
std::string checksum(const std::string& key, std::string_view object) {
  return digest(key + std::string(object));
}

/// Writing more would raise a signal that ends the process.
std::uint64_t largest_file() {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  return limit.rlim_cur;
}

fs::path default_folder() {
  const char* cache = secure_getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache == '/') return fs::path(cache) / "sinter";
  const char* home = secure_getenv("HOME");
  return home != nullptr && *home == '/' ? fs::path(home) / ".cache/sinter" : fs::path();
}

}  // namespace

std::string digest(std::string_view bytes) {
  return llvm::toHex(llvm::BLAKE3::hash(llvm::arrayRefFromStringRef(bytes)), /*LowerCase=*/true);
}

DiskCache::DiskCache(fs::path folder, std::uint64_t capacity)
    : folder_(std::move(folder)), share_(folder_.empty() ? 0 : capacity / kSubfolders) {}

DiskCache DiskCache::from_environment() {
  const char* folder = secure_getenv("SINTER_CACHE_DIR");
  std::uint32_t megabytes = 0;
  if (llvm::StringRef(secure_getenv("SINTER_CACHE_MB")).getAsInteger(10, megabytes)) {
    megabytes = kDefaultMegabytes;
  }
  return {folder != nullptr ? folder : default_folder(), std::uint64_t{megabytes} << 20};
}

fs::path DiskCache::path_of(const std::string& key) const {
  return folder_ / key.substr(0, 2) / (std::string(kPrefix) + key);
}

std::optional<std::string> DiskCache::read(const std::string& key) const {
  if (share_ == 0) return std::nullopt;
  const int file = open(path_of(key).c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
  if (file < 0) return std::nullopt;
  struct stat status{};
  const bool is_plausible =
      fstat(file, &status) == 0 && is_ours(status) && std::cmp_less_equal(status.st_size, share_);
  std::string contents(is_plausible ? status.st_size : 0, '\0');
  const bool is_whole =
      contents.size() > kDigestLength && ::read(file, contents.data(), contents.size()) == status.st_size;
  if (is_whole) futimens(file, nullptr);  // Marks it as used.
  close(file);
  if (!is_whole) return std::nullopt;
  std::string object = contents.substr(kDigestLength);
  if (!contents.starts_with(checksum(key, object))) return std::nullopt;
  return object;
}

void DiskCache::write(const std::string& key, std::string_view object) const {
  if (kDigestLength + object.size() > std::min(share_, largest_file())) return;
  const fs::path path = path_of(key);
  if (!make_own_folder(folder_) || !make_own_folder(path.parent_path())) return;
  const std::string contents = checksum(key, object) + std::string(object);
  std::string temporary = path.string() + ".XXXXXX";
  const int file = mkostemp(temporary.data(), O_CLOEXEC);
  if (file < 0) return;
  const bool is_whole = ::write(file, contents.data(), contents.size()) == std::ssize(contents);
  // There is no fsync: what a crash leaves behind fails its checksum.
  if (close(file) != 0 || !is_whole || rename(temporary.c_str(), path.c_str()) != 0) {
    unlink(temporary.c_str());
  }
  make_room(path.parent_path());
}

void DiskCache::make_room(const fs::path& subfolder) const {
  std::vector<std::tuple<std::time_t, long, std::uint64_t, fs::path>> files;
  std::error_code error;
  for (fs::directory_iterator entry(subfolder, error), end; entry != end; entry.increment(error)) {
    struct stat status{};
    if (!entry->path().filename().native().starts_with(kPrefix) ||
        lstat(entry->path().c_str(), &status) != 0) {
      continue;
    }
    files.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_size, entry->path());
  }
  std::ranges::sort(files, std::greater());
  std::uint64_t total = 0;
  for (const auto& [seconds, nanoseconds, size, path] : files) {
    total += size;
    if (total > share_) unlink(path.c_str());
  }
}

}  // namespace sinter::codegen
