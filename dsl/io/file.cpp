#include "sinter/dsl/io/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <system_error>
#include <utility>

#include "sinter/runtime/error.h"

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

}  // namespace

FileBytes::FileBytes(const std::string& path) {
  const auto close_file = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close_file)> file(std::fopen(path.c_str(), "rbe"));
  struct stat status = {};
  if (!file || fstat(fileno(file.get()), &status) != 0) fail("read", path);

  if (S_ISREG(status.st_mode) && status.st_size > 0) {
    const std::int64_t size = status.st_size;
    void* const start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(file.get()), 0);
    if (start == MAP_FAILED) fail("map", path);
    whole_ = {{static_cast<std::byte*>(start), [size](std::byte* bytes) { munmap(bytes, size); }}, size};
    whole_.mapped = true;
    return;
  }
  if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)) {
    throw Error("cannot read " + path + ": it is a device");
  }
  std::string bytes;
  std::array<char, 1 << 14> piece{};
  while (std::feof(file.get()) == 0) {
    bytes.append(piece.data(), std::fread(piece.data(), 1, piece.size(), file.get()));
    if (std::ferror(file.get()) != 0) fail("read", path);
  }
  *this = from_memory(std::move(bytes));
}

FileBytes FileBytes::from_memory(std::string bytes) {
  const auto owner = std::make_shared<std::string>(std::move(bytes));
  FileBytes file;
  file.whole_ = {{owner, reinterpret_cast<const std::byte*>(owner->data())}, std::ssize(*owner)};
  return file;
}

std::string_view FileBytes::text() const {
  return {reinterpret_cast<const char*>(whole_.bytes.get()), static_cast<std::size_t>(whole_.size)};
}

codegen::ConstantData FileBytes::part(std::int64_t offset, std::int64_t size) const {
  if (offset < 0 || size < 0 || offset > whole_.size || size > whole_.size - offset) {
    throw Error(fmt::format("the file is truncated: it has {} bytes, but {} are needed from offset {}",
                            whole_.size, size, offset));
  }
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
    if (exists && descriptor_ >= 0) fchmod(descriptor_, old.st_mode & 0777);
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
