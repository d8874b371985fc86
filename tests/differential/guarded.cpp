#include "sinter/tests/differential/guarded.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <new>

namespace sinter::testing {
namespace {

constexpr int kPattern = 0xa5;

}  // namespace

Guarded::Guarded(const Strided& like, std::span<const std::int64_t> strides, bool at_start)
    : elements_(Strided::over(nullptr, like.type(), like.shape())) {
  std::ranges::copy(strides, elements_.tensor.strides);
  std::int64_t below = 0;
  std::int64_t bytes = like.size() == 0 ? 0 : size_of(like.type());
  for (int k = 0; k < like.rank() && like.size() > 0; ++k) {
    const std::int64_t reach = (like.shape()[k] - 1) * elements_.tensor.strides[k] * size_of(like.type());
    below -= std::min<std::int64_t>(reach, 0);
    bytes += std::abs(reach);
  }
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  const std::int64_t usable = (bytes + page - 1) / page * page;
  void* mapping = mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  elements_.owner.reset(mapping, [size = usable + 2 * page](void* start) { munmap(start, size); });
  pages_ = {static_cast<std::byte*>(mapping) + page, static_cast<std::size_t>(usable)};
  mprotect(pages_.data(), pages_.size(), PROT_READ | PROT_WRITE);
  std::memset(pages_.data(), kPattern, pages_.size());
  elements_.tensor.data = pages_.data() + (at_start ? 0 : usable - bytes) + below;
}

bool Guarded::gaps_are_intact() const {
  for_each_position(elements_.shape(), [&](const codegen::Position& at) {
    std::memset(elements_.address(elements_.offset(at)), kPattern, size_of(elements_.type()));
  });
  // Every byte equals the next, and the first is the pattern.
  return pages_.empty() ||
         (pages_[0] == std::byte{kPattern} && std::memcmp(pages_.data(), &pages_[1], pages_.size() - 1) == 0);
}

}  // namespace sinter::testing
