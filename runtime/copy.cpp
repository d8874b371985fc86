#include "sinter/runtime/copy.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "sinter/runtime/layout.h"

namespace sinter {
namespace {

constexpr std::int64_t kElementsPerTask = 4096;

struct Copy {
  /// Strides count bytes.
  struct Axis {
    std::int64_t extent;
    std::int64_t from;
    std::int64_t to;
  };

  const std::byte* from;
  std::byte* to;
  std::int64_t bytes;
  std::int64_t count;
  std::array<Axis, SINTER_MAX_RANK> axes;  ///< The innermost first.
  int rank;
};

template <int Bytes>
void copy_strided(const std::byte* from, std::byte* to, std::int64_t count, Copy::Axis axis) {
  for (std::int64_t i = 0; i < count; ++i) std::memcpy(to + i * axis.to, from + i * axis.from, Bytes);
}

/// Copies along the innermost axis from an element on, and says how far it got.
std::int64_t copy_run(const Copy& copy, std::int64_t element, std::int64_t limit) {
  const std::byte* from = copy.from;
  std::byte* to = copy.to;
  std::int64_t rest = element;
  for (int i = 0; i < copy.rank; ++i) {
    from += rest % copy.axes[i].extent * copy.axes[i].from;
    to += rest % copy.axes[i].extent * copy.axes[i].to;
    rest /= copy.axes[i].extent;
  }
  const Copy::Axis inner = copy.axes[0];
  const std::int64_t count = std::min(limit, inner.extent - element % inner.extent);
  if (inner.from == copy.bytes && inner.to == copy.bytes) {
    std::memcpy(to, from, count * copy.bytes);
  } else {
    (copy.bytes == 1   ? copy_strided<1>
     : copy.bytes == 2 ? copy_strided<2>
     : copy.bytes == 4 ? copy_strided<4>
                       : copy_strided<8>)(from, to, count, inner);
  }
  return count;
}

std::int32_t copy_kernel(const std::int64_t* arguments, std::int64_t begin, std::int64_t end,
                         sinter_worker* worker) {
  const Copy& copy = *reinterpret_cast<const Copy*>(arguments[0]);
  const std::int64_t last = std::min(end * kElementsPerTask, copy.count);
  for (std::int64_t element = begin * kElementsPerTask; element < last;) {
    const std::int64_t count = copy_run(copy, element, std::min(last - element, 4 * kElementsPerTask));
    element += count;
    if (must_stop(*worker, 2 * count + 30)) return SINTER_KERNEL_STOPPED;
  }
  return SINTER_KERNEL_OK;
}

}  // namespace

bool copy_tensor(Crew& crew, int threads, const sinter_tensor& from, const sinter_tensor& to) {
  const std::int64_t bytes = layout::element_bytes(from);
  Copy copy{static_cast<const std::byte*>(from.data), static_cast<std::byte*>(to.data), bytes,
            layout::element_count(from)};
  if (copy.count == 0) return true;
  copy.axes[0] = {1, bytes, bytes};
  for (int i = from.rank; i-- > 0;) {
    if (from.shape[i] == 1) continue;
    const Copy::Axis axis{from.shape[i], from.strides[i] * bytes, to.strides[i] * bytes};
    Copy::Axis& inner = copy.axes[std::max(copy.rank - 1, 0)];
    if (copy.rank > 0 && axis.from == inner.from * inner.extent && axis.to == inner.to * inner.extent) {
      inner.extent *= axis.extent;
    } else {
      copy.axes[copy.rank++] = axis;
    }
  }
  const auto argument = reinterpret_cast<std::int64_t>(&copy);
  Job job{copy_kernel, &argument, (copy.count - 1) / kElementsPerTask + 1, copy.count * bytes / 16};
  crew.assign(job, threads);
  return crew.run(job);
}

void copy_surely(Crew& crew, int threads, const sinter_tensor& from, const sinter_tensor& to) {
  if (copy_tensor(crew, threads, from, to)) return;
  static_cast<void>(crew.take_failure());  // The user's pool has failed, so do without it.
  copy_tensor(crew, 1, from, to);
}

}  // namespace sinter
