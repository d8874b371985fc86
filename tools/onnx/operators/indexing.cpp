#include "sinter/tools/onnx/operators/table.h"

namespace sinter::onnx {
namespace {

Results gather(Call& call) {
  const Array x = call.input(0);
  const Array indices = call.input(1);
  const int axis = call.axis(x.rank(), 0);
  // One known index is a view, which no kernel has to check.
  const bool is_known = indices.rank() == 0 && call.known().symbolic(indices);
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

/// How a scatter combines an update with what is there.
std::string reduction_of(Call& call) {
  if (call.opset() < 16) return "none";
  return call.choice("reduction", {"none", "add", "mul", "max", "min"});
}

/// A scatter for a reduction that has no primitive. Sorting brings the updates of each element together, a
/// scan combines them, and the last write wins. `places` has the rank of the others, and may broadcast.
Array scatter_by_sorting(const std::string& reduction, Array base, Array places, Array updates, int axis) {
  const auto combine = reduction == "mul" ? multiply : reduction == "max" ? maximum : minimum;
  const Array order = argsort(places, axis);
  const Array sorted = stretch(take_along_axis(places, order, axis), updates.shape());
  const Arrays sequences = {sorted, widen(take_along_axis(base, sorted, axis)),
                            widen(take_along_axis(updates, order, axis))};
  const Arrays initial = {as_array(base.builder(), -1, Type::i64),
                          base.builder().literal(sequences[1].type(), 0)};
  const Arrays history = scan(initial, sequences, axis, [&](const Arrays& states, const Arrays& elements) {
    const Array so_far = where(equal(states[0], elements[0]), states[1], elements[1]);
    return Arrays{elements[0], combine(so_far, elements[2])};
  });
  return scatter(base, sorted, cast(history[1], base.type()), axis);
}

Results scatter_elements(Call& call) {
  const Array x = call.input(0);
  const Array indices = call.input(1);
  const int axis = call.axis(x.rank(), 0);
  const std::vector<Subscript> part = covered_part(x, indices, axis);
  const Array base = slice(x, part);
  const std::string reduction = reduction_of(call);
  const Array changed =
      reduction == "none" ? scatter(base, indices, call.input(2), axis)
      : reduction == "add"
          ? scatter_add(base, indices, call.input(2), axis)
          : scatter_by_sorting(reduction, base, checked_index(indices, x.extent(axis)), call.input(2), axis);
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
    const Array coordinate = axis < batch_axes ? positions(x.builder(), shape, axis)
                                               : slice_axis(coordinates, -1, IndexExpr(axis - batch_axes));
    position = position * x.extent(axis) + checked_index(coordinate, x.extent(axis));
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
  const Shape& shape = call.input(0).shape();
  const std::string reduction = reduction_of(call);
  if (reduction == "none") return reshape(index_copy(rows, chosen, call.input(2), 0), shape);
  if (reduction == "add") return reshape(index_add(rows, chosen, call.input(2), 0), shape);
  const Array updates =
      reshape(call.input(2), joined({product(chosen.shape())}, extents_of(rows, 1, rows.rank())));
  return reshape(scatter_by_sorting(reduction, rows, along(chosen, 0, rows.rank()), updates, 0), shape);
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
  const IndexExpr classes = is_float(call.input(1).type())
                                ? static_cast<std::int64_t>(codegen::from_real(Type::i64, call.real(1)))
                                : call.extent(1);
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
