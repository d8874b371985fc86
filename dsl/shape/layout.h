// The arithmetic of shapes and strides behind `View`. Like it, this needs only the runtime.
#pragma once

#include <string>

#include "sinter/dsl/shape/subscript.h"
#include "sinter/runtime/error.h"

namespace sinter::detail {

inline Extents shape_of(const sinter_tensor& tensor) { return {tensor.shape, tensor.shape + tensor.rank}; }

inline i64 element_count(Extents shape) {
  u64 count = 1;  // Wraps only on the way to a zero.
  for (const i64 extent : shape) count *= static_cast<u64>(extent);
  return static_cast<i64>(count);
}

/// Copies only the axes that there are.
inline void copy_layout(const sinter_tensor& from, sinter_tensor& to) {
  to.data = from.data;
  to.type = from.type;
  to.rank = from.rank;
  for (int axis = 0; axis < SINTER_MAX_RANK && axis < from.rank; ++axis) {
    to.shape[axis] = from.shape[axis];
    to.strides[axis] = from.strides[axis];
  }
}

inline i64 byte_count(const sinter_tensor& tensor) {
  return element_count(shape_of(tensor)) * size_of(static_cast<Type>(tensor.type));
}

/// From the first byte that a tensor touches to the end of the last. Both are zero if it touches none.
struct Addresses {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  [[nodiscard]] bool meets(Addresses other) const { return begin < other.end && other.begin < end; }
};

inline Addresses addresses_of(const sinter_tensor& tensor) {
  if (tensor.data == nullptr) return {};
  const u64 size = size_of(static_cast<Type>(tensor.type));
  const auto start = reinterpret_cast<std::uintptr_t>(tensor.data);
  Addresses addresses{start, start + size};
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if (tensor.shape[axis] == 0) return {};
    (tensor.strides[axis] < 0 ? addresses.begin : addresses.end) +=
        size * (tensor.shape[axis] - 1) * tensor.strides[axis];
  }
  return addresses;
}

/// Whether the elements are row-major without gaps.
inline bool is_dense(const sinter_tensor& tensor) {
  u64 stride = 1;
  bool dense = true;
  for (int axis = tensor.rank; axis-- > 0;) {
    dense = dense && (tensor.shape[axis] == 1 || tensor.strides[axis] == static_cast<i64>(stride));
    stride *= static_cast<u64>(tensor.shape[axis]);
  }
  return dense || stride == 0;
}

/// A row-major tensor with no data yet. `given` holds the dynamic extents of `declared`, or all of them.
/// With a number of `elements`, the shape must hold just those, and its first dynamic extent may be left out.
sinter_tensor make_layout(Type type, Extents declared, Extents given, i64 elements = -1);

/// Throws unless the tensor has the static extents.
void check_extents(const sinter_tensor& tensor, Extents declared);
/// Throws unless every element lies among the `capacity` that start at the data.
void check_within(const sinter_tensor& tensor, i64 capacity);

[[noreturn]] void throw_bad_index(i64 index, i64 extent);

/// Counts a negative index from the end.
inline i64 checked_index(i64 index, i64 extent) {
  const i64 position = index < 0 ? index + extent : index;
  if (position < 0 || position >= extent) throw_bad_index(index, extent);
  return position;
}

template <std::integral... I>
i64 offset_of([[maybe_unused]] const i64* shape, [[maybe_unused]] const i64* strides, I... indices) {
  i64 offset = 0;
  ((offset += checked_index(to_bound(indices), *shape++) * *strides++), ...);
  return offset;
}

/// Throws unless there is exactly one element.
void check_single(Extents shape);

/// A subscript without its static type.
struct Cut {
  enum class Kind : u8 { index, range, new_axis, ellipsis };

  Kind kind = Kind::range;
  bool has_start = false;
  bool has_stop = false;
  i64 start = 0;
  i64 stop = 0;
  i64 step = 1;
  i64 count = dyn;
};

template <class T>
i64 bound_value(const T& bound) {
  if constexpr (std::same_as<T, Open>) {
    return 0;
  } else if constexpr (std::integral<T>) {
    return to_bound(bound);
  } else {
    return bound.value();
  }
}

template <Position T>
Cut to_cut(const T& index) {
  return {.kind = Cut::Kind::index, .start = bound_value(index)};
}
template <class Start, class Stop, i64 Count>
Cut to_cut(const Range<Start, Stop, Count>& range) {
  return {.has_start = !std::same_as<Start, Open>,
          .has_stop = !std::same_as<Stop, Open>,
          .start = bound_value(range.start),
          .stop = bound_value(range.stop),
          .step = range.step,
          .count = Count};
}
inline Cut to_cut(Whole /*tag*/) { return {}; }
inline Cut to_cut(NewAxis /*tag*/) { return {.kind = Cut::Kind::new_axis}; }
inline Cut to_cut(Ellipsis /*tag*/) { return {.kind = Cut::Kind::ellipsis}; }

/// An ellipsis stands for `skipped` axes.
sinter_tensor slice(const sinter_tensor& tensor, std::initializer_list<Cut> cuts, int skipped);

/// For example `[dyn, 768]`.
std::string describe(Extents shape);

}  // namespace sinter::detail
