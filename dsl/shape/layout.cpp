#include "sinter/dsl/shape/layout.h"

#include <algorithm>

namespace sinter::detail {
namespace {

using std::to_string;

struct Span {
  i64 start;
  i64 count;
};

Span resolve_range(const Cut& cut, i64 extent) {
  if (cut.step == 0) throw Error("slice: the step is zero");
  const bool forward = cut.step > 0;
  const i64 first = forward ? 0 : extent - 1;
  const i64 end = forward ? extent : -1;
  const auto position = [&](i64 bound, i64 low, i64 high) {
    if (bound < low || bound > high) throw_bad_index(bound, extent);
    return bound < 0 ? bound + extent : bound;
  };
  const i64 start = cut.has_start ? position(cut.start, -extent, std::max(first, end)) : first;
  const i64 stop = cut.has_stop ? position(cut.stop, forward ? -extent : -extent - 1, extent) : end;
  const i64 length = forward ? stop - start : start - stop;
  const i64 count = length > 0 ? std::abs((length - 1) / cut.step) + 1 : 0;
  if (cut.count > count) {
    throw Error("slice: " + to_string(cut.count) + " elements from " + to_string(cut.start) +
                " pass the end of an axis of length " + to_string(extent));
  }
  return {start, cut.count == dyn ? count : cut.count};
}

}  // namespace

std::string describe(Extents shape) {
  std::string text;
  for (const i64 extent : shape) {
    text += (text.empty() ? "" : ", ") + (extent == dyn ? "dyn" : to_string(extent));
  }
  return "[" + text + "]";
}

sinter_tensor make_layout(Type type, Extents declared, Extents given, i64 elements) {
  sinter_tensor tensor;
  tensor.data = nullptr;
  tensor.type = static_cast<int>(type);
  tensor.rank = static_cast<int>(declared.size());
  const bool complete = given.size() == declared.size();
  i64* inferred = nullptr;
  i64 bytes = size_of(type);
  bool overflows = false;
  for (int axis = tensor.rank; axis-- > 0;) {
    i64& extent = tensor.shape[axis] = declared[axis];
    if ((complete || extent == dyn) && given.empty()) {
      inferred = &extent;
      continue;
    }
    if (complete || extent == dyn) {
      extent = given.back();
      given = given.first(given.size() - 1);
    }
    if (extent < 0) throw Error("the extent " + to_string(extent) + " is negative");
    overflows |= __builtin_mul_overflow(bytes, std::max<i64>(extent, 1), &bytes);
  }
  if (overflows) throw Error("the size of a tensor of shape " + describe(shape_of(tensor)) + " overflows");
  if (inferred != nullptr) {
    *inferred = 1;
    const i64 others = element_count(shape_of(tensor));
    *inferred = others == 0 ? 0 : elements % others == 0 ? elements / others : dyn;
  }
  if (elements >= 0 && element_count(shape_of(tensor)) != elements) {
    throw Error(to_string(elements) + " elements do not fill the shape " + describe(shape_of(tensor)));
  }
  check_extents(tensor, declared);
  i64 stride = 1;
  for (int axis = tensor.rank; axis-- > 0; stride *= tensor.shape[axis]) tensor.strides[axis] = stride;
  return tensor;
}

void check_extents(const sinter_tensor& tensor, Extents declared) {
  if (compatible(shape_of(tensor), declared)) return;
  throw Error("the shape " + describe(shape_of(tensor)) + " does not match " + describe(declared));
}

void check_within(const sinter_tensor& tensor, i64 capacity) {
  if (element_count(shape_of(tensor)) == 0) return;
  i64 last = 0;
  for (int axis = 0; axis < tensor.rank; ++axis) {
    i64 reach = 0;
    if (__builtin_mul_overflow(tensor.shape[axis] - 1, tensor.strides[axis], &reach) || reach < 0 ||
        reach >= capacity - last) {
      throw Error("view: with these strides, the shape " + describe(shape_of(tensor)) +
                  " reaches outside the " + to_string(capacity) + " elements");
    }
    last += reach;
  }
}

void throw_bad_index(i64 index, i64 extent) {
  throw Error("index " + to_string(index) + " is out of range for an axis of length " + to_string(extent));
}

void check_single(Extents shape) {
  if (element_count(shape) != 1) throw Error("item: expected one element, got the shape " + describe(shape));
}

sinter_tensor slice(const sinter_tensor& tensor, std::initializer_list<Cut> cuts, int skipped) {
  if (tensor.rank < 0) throw Error("a Tensor was used after it had been moved from");
  sinter_tensor result;
  result.type = tensor.type;
  result.rank = 0;
  const auto add_axis = [&](i64 extent, i64 stride) {
    result.shape[result.rank] = extent;
    result.strides[result.rank++] = stride;
  };
  int axis = 0;
  const auto keep = [&](int count) {
    for (; count > 0; --count, ++axis) add_axis(tensor.shape[axis], tensor.strides[axis]);
  };
  i64 offset = 0;
  for (const Cut& cut : cuts) {
    if (cut.kind == Cut::Kind::ellipsis) {
      keep(skipped);
    } else if (cut.kind == Cut::Kind::new_axis) {
      add_axis(1, 0);
    } else if (cut.kind == Cut::Kind::index) {
      offset += checked_index(cut.start, tensor.shape[axis]) * tensor.strides[axis];
      ++axis;
    } else {
      const auto [start, count] = resolve_range(cut, tensor.shape[axis]);
      offset += start * tensor.strides[axis];
      add_axis(count, tensor.strides[axis++] * (count > 1 ? cut.step : 1));
    }
  }
  keep(tensor.rank - axis);
  if (element_count(shape_of(result)) == 0) offset = 0;
  result.data = static_cast<std::byte*>(tensor.data) + offset * size_of(static_cast<Type>(tensor.type));
  return result;
}

}  // namespace sinter::detail
