#include "sinter/dsl/io/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <mutex>
#include <random>
#include <system_error>
#include <thread>
#include <tuple>
#include <utility>

#include "sinter/runtime/error.h"
#include "sinter/runtime/memory.h"

namespace sinter::io {
namespace {

[[noreturn]] void fail(std::string_view verb, const std::string& path, int code = errno) {
  throw Error(fmt::format("cannot {} {}: {}", verb, path, std::generic_category().message(code)));
}

/// Gives back the pages that lie wholly in a range of a mapping. Reading them again reloads them.
void release_pages(const std::byte* start, std::int64_t size) {
  const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  const auto skip = static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(start) % page);
  if (size > skip) madvise(const_cast<std::byte*>(start + skip), (size - skip) / page * page, MADV_DONTNEED);
}

std::chrono::nanoseconds since_epoch(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// Files are stamped by a clock that ticks every few milliseconds, so a write within the same tick as the
/// last one would leave no trace.
void wait_for_tick_after(const timespec& stamp) {
  timespec tick = {};
  timespec now = {};
  clock_getres(CLOCK_REALTIME_COARSE, &tick);
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  if (std::chrono::abs(since_epoch(now) - since_epoch(stamp)) < since_epoch(tick)) {
    std::this_thread::sleep_for(2 * since_epoch(tick));
  }
}

/// Access control lists are among the extended attributes.
void copy_ownership(const std::string& path, const struct stat& old, int descriptor) {
  if (fchown(descriptor, old.st_uid, old.st_gid) != 0) std::ignore = fchown(descriptor, -1, old.st_gid);
  std::string names(XATTR_LIST_MAX, '\0');
  std::string value(XATTR_SIZE_MAX, '\0');
  const ssize_t length = listxattr(path.c_str(), names.data(), names.size());
  for (const char* name = names.data(); name - names.data() < length; name += std::strlen(name) + 1) {
    if (std::string_view(name).starts_with("security.")) continue;  // They vouch for the old contents.
    const ssize_t size = getxattr(path.c_str(), name, value.data(), value.size());
    if (size >= 0) fsetxattr(descriptor, name, value.data(), size, 0);
  }
  fchmod(descriptor, old.st_mode & 0777);
}

}  // namespace

class FileBytes::OpenFile {
 public:
  explicit OpenFile(std::string path)
      : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0) fail("read", path_);
    fstat(descriptor_, &opened_);
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() { close(descriptor_); }

  [[nodiscard]] const struct stat& status() const { return opened_; }

  [[nodiscard]] codegen::ConstantData map() const {
    const std::int64_t size = opened_.st_size;
    void* const start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor_, 0);
    if (start == MAP_FAILED) fail("map", path_);
    return {{static_cast<std::byte*>(start), [size](std::byte* bytes) { munmap(bytes, size); }}, size, true};
  }

  /// For a file whose size is not known beforehand, such as a pipe.
  [[nodiscard]] std::string read_to_end() const {
    std::string bytes;
    std::array<char, 1 << 14> piece{};
    while (const ssize_t count = ::read(descriptor_, piece.data(), piece.size())) {
      if (count < 0 && errno != EINTR) fail("read", path_);
      if (count > 0) bytes.append(piece.data(), count);
    }
    return bytes;
  }

  [[nodiscard]] codegen::ConstantData read(std::int64_t offset, std::int64_t size) const {
    const std::shared_ptr<std::byte> bytes = allocate_shared(size);
    std::int64_t done = 0;
    while (const ssize_t count = pread(descriptor_, bytes.get() + done, size - done, offset + done)) {
      if (count < 0 && errno != EINTR) fail("read", path_);
      if (count > 0) done += count;
    }
    if (done < size || has_changed()) {
      throw Error(fmt::format("cannot read {}: it has changed since it was opened", path_));
    }
    return {bytes, size};
  }

  [[nodiscard]] const codegen::ConstantData& whole() {
    const std::scoped_lock lock(mutex_);
    if (!whole_.bytes) whole_ = read(0, opened_.st_size);
    return whole_;
  }

 private:
  [[nodiscard]] bool has_changed() const {
    struct stat now = {};
    fstat(descriptor_, &now);
    if (now.st_size != opened_.st_size || since_epoch(now.st_mtim) != since_epoch(opened_.st_mtim))
      return true;
    if (since_epoch(now.st_ctim) == since_epoch(opened_.st_ctim)) return false;
    // Unless it was moved, linked or handed over, a writer has put the old time back, as `cp -p` can.
    const auto identity = [](const struct stat& of) {
      return std::tuple(of.st_dev, of.st_ino, of.st_nlink, of.st_mode, of.st_uid, of.st_gid);
    };
    return stat(path_.c_str(), &now) == 0 && identity(now) == identity(opened_);
  }

  std::string path_;
  int descriptor_;
  struct stat opened_ = {};
  std::mutex mutex_;
  codegen::ConstantData whole_;
};

FileBytes::FileBytes(const std::string& path, ReadOptions options) {
  auto file = std::make_shared<OpenFile>(path);
  const struct stat& status = file->status();
  if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)) {
    throw Error("cannot read " + path + ": it is a device");
  }
  if (!S_ISREG(status.st_mode) || status.st_size == 0) {
    *this = from_memory(file->read_to_end());
  } else if (options.map) {
    whole_ = file->map();
  } else {
    wait_for_tick_after(status.st_ctim);
    whole_.size = status.st_size;
    file_ = std::move(file);
  }
}

FileBytes FileBytes::from_memory(std::string bytes) {
  const auto owner = std::make_shared<std::string>(std::move(bytes));
  FileBytes file;
  file.whole_ = {{owner, reinterpret_cast<const std::byte*>(owner->data())}, std::ssize(*owner)};
  return file;
}

std::string_view FileBytes::text() const { return as_text(file_ ? file_->whole() : whole_); }

codegen::ConstantData FileBytes::part(std::int64_t offset, std::int64_t size) const {
  if (offset < 0 || size < 0 || offset > whole_.size || size > whole_.size - offset) {
    throw Error(fmt::format("the file is truncated: it has {} bytes, but {} are needed from offset {}",
                            whole_.size, size, offset));
  }
  if (file_) return file_->read(offset, size);
  const auto release = [owner = whole_.bytes, mapped = whole_.mapped, size](const std::byte* start) mutable {
    if (mapped) release_pages(start, size);
    owner.reset();  // A weak pointer to the range keeps this function, but must not keep the file.
  };
  return {{whole_.bytes.get() + offset, release}, size, whole_.mapped};
}

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  struct stat old = {};
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    std::error_code error;
    const std::filesystem::path target = std::filesystem::weakly_canonical(path_, error);
    if (error) fail("write", path_, error.value());
    if (exists && access(path_.c_str(), W_OK) != 0) fail("write", path_);
    target_ = target;
    temporary_ =
        target.parent_path() / fmt::format(".sinter-{:x}-{:x}.tmp", getpid(), std::random_device()());
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666);
    if (exists && descriptor_ >= 0) copy_ownership(target_, old, descriptor_);
  }
  if (descriptor_ < 0) fail("write", path_);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail("write", path_);
    if (written > 0) bytes = bytes.subspan(written);
  }
}

void AtomicFile::commit() {
  if (!temporary_.empty() && fsync(descriptor_) != 0) fail("write", path_);
  if (close(std::exchange(descriptor_, -1)) != 0) fail("write", path_);
  if (!temporary_.empty() && std::rename(temporary_.c_str(), target_.c_str()) != 0) fail("write", path_);
  temporary_.clear();
}

void save_text(const std::string& path, std::string_view text) {
  AtomicFile file(path);
  file.write(text);
  file.commit();
}

}  // namespace sinter::io
