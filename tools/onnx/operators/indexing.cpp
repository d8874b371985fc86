#include "sinter/tools/onnx/operators/table.h"

namespace sinter::onnx {
namespace {

Results gather(Call& call) {
  const Array x = call.input(0);
  const Array indices = call.input(1);
  const int axis = call.axis(x.rank(), 0);
  // One known index is a view, which no kernel has to check.
  const bool is_known = indices.rank() == 0 && call.folder().symbolic(indices);
  return is_known ? slice_axis(x, axis, call.extent(1)) : take(x, indices, axis);
}

/// ONNX's indices may be shorter than the data on the other axes, where the library's broadcast.
std::vector<Subscript> covered_part(Array x, Array indices, int axis) {
  check(x.rank() == indices.rank(), "the data and the indices differ in rank");
  std::vector<Subscript> part(x.rank());
  for (int other = 0; other < x.rank(); ++other) {
    if (other != axis && indices.extent(other) != x.extent(other)) {
      part[other] = Range{.start = 0, .count = indices.extent(other)};
    }
  }
  return part;
}

Results gather_elements(Call& call) {
  const Array x = call.input(0);
  const int axis = call.axis(x.rank(), 0);
  return take_along_axis(slice(x, covered_part(x, call.input(1), axis)), call.input(1), axis);
}

bool adds(Call& call) { return call.opset() >= 16 && call.choice("reduction", {"none", "add"}) == "add"; }

Results scatter_elements(Call& call) {
  const Array x = call.input(0);
  const int axis = call.axis(x.rank(), 0);
  const std::vector<Subscript> part = covered_part(x, call.input(1), axis);
  const Array changed =
      (adds(call) ? scatter_add : scatter)(slice(x, part), call.input(1), call.input(2), axis, {});
  return changed.shape() == x.shape() ? changed : update_slice(x, part, changed);
}

/// The data with the axes that the coordinates address as one, and their positions on it.
struct Flattened {
  Array rows;
  Array positions;
};

Flattened flatten_coordinates(Array x, Array coordinates, std::int64_t batch_axes) {
  const std::int64_t depth = static_extent(coordinates.extent(-1), "the length of an index");
  check(batch_axes >= 0 && batch_axes < coordinates.rank() && depth <= x.rank() - batch_axes,
        "an index is too long");
  const auto end = static_cast<int>(batch_axes + depth);
  const Shape shape = extents_of(coordinates, 0, coordinates.rank() - 1);
  Array position = zeros(x.builder(), Type::i64, shape);
  for (int axis = 0; axis < end; ++axis) {
    // Looking a coordinate up in 0, 1, ... both checks it and counts a negative one from the end.
    const Array coordinate = axis < batch_axes ? positions(x.builder(), shape, axis)
                                               : slice_axis(coordinates, -1, IndexExpr(axis - batch_axes));
    position =
        position * x.extent(axis) + take(arange(x.builder(), Type::i64, 0, x.extent(axis)), coordinate, 0);
  }
  return {reshape(x, joined({product(extents_of(x, 0, end))}, extents_of(x, end, x.rank()))), position};
}

Results gather_nd(Call& call) {
  const auto [rows, chosen] =
      flatten_coordinates(call.input(0), call.input(1), call.integer("batch_dims", 0));
  return take(rows, chosen, 0);
}

Results scatter_nd(Call& call) {
  const auto [rows, chosen] = flatten_coordinates(call.input(0), call.input(1), 0);
  return reshape((adds(call) ? index_add : index_copy)(rows, chosen, call.input(2), 0, {}),
                 call.input(0).shape());
}

Results tensor_scatter(Call& call) {
  const Array cache = call.input(0);
  const Array update = call.input(1, cache.rank());
  const int axis = call.axis(cache.rank(), -2);
  check(axis > 0, "the axis must not be that of the batch");
  Array places = positions(call.builder(), update.shape(), axis);
  if (call.has(2)) places = places + along(call.input(2), 0, cache.rank());
  if (call.choice("mode", {"linear", "circular"}) == "circular") {
    places = remainder(places, cache.extent(axis));
  }
  return scatter(cache, stretch(places, update.shape()), update, axis);
}

Results one_hot_values(Call& call) {
  const double depth = call.real(1);
  check(depth >= 0 && depth < 0x1p62, "the depth is out of range");
  const auto classes = static_cast<std::int64_t>(depth);
  const Array indices = cast(call.input(0), Type::i64);
  const Array hot = one_hot(call.opset() < 11 ? indices : where(less(indices, 0), indices + classes, indices),
                            classes, Type::boolean);
  const Arrays values = unstack(reshape(call.input(2), {2}), 0);
  return where(moveaxis(hot, -1, call.axis(hot.rank(), -1)), values[1], values[0]);
}

Results reverse_sequence(Call& call) {
  const Array x = call.input(0, 2);
  const int time = normal_axis(call.integer("time_axis", 0), 2);
  check(call.integer("batch_axis", 1) == 1 - time, "the batch and time axes must be the first two");
  const Array steps = positions(call.builder(), x.shape(), time);
  const Array lengths = along(call.input(1), 1 - time, x.rank());
  return take_along_axis(x, where(less(steps, lengths), lengths - 1 - steps, steps), time);
}

Results top(Call& call) {
  const Array x = call.input(0);
  call.flag("sorted");  // Sorted results serve either way.
  const IndexExpr count = call.opset() < 10 ? call.required<std::int64_t>("k") : call.extent(1);
  const auto [values, indices] = top_k(x, count, call.axis(x.rank(), -1), call.flag("largest", true));
  return {values, indices};
}

}  // namespace

Operators indexing_operators() {
  return {
      {"Gather", 1, gather},
      {"GatherElements", 11, gather_elements},
      {"GatherND", 11, gather_nd},
      {"Scatter", 9, scatter_elements},
      {"ScatterElements", 11, scatter_elements},
      {"ScatterND", 11, scatter_nd},
      {"TensorScatter", 24, tensor_scatter},
      {"OneHot", 9, one_hot_values},
      {"ReverseSequence", 10, reverse_sequence},
      {"TopK", 1, top},
  };
}

}  // namespace sinter::onnx
