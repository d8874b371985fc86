// Operators that make tensors, or rearrange them without reading an index from them.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "sinter/dsl/ops/support.h"
#include "sinter/tools/onnx/operators/table.h"
#include "sinter/tools/onnx/tensors.h"

namespace sinter::onnx {
namespace {

template <class T, class Numbers>
Array numbers_constant(Call& call, Type type, const Numbers& numbers, const Shape& shape) {
  const std::vector<T> elements(numbers.begin(), numbers.end());
  return call.builder().constant(type, shape, std::as_bytes(std::span(elements)));
}

Results constant_value(Call& call) {
  if (const auto value = call.find<io::Array>("value")) return call.known().embed(*value);
  if (const auto value = call.find<double>("value_float")) return as_array(call.builder(), *value, Type::f32);
  if (const auto value = call.find<std::int64_t>("value_int")) {
    return as_array(call.builder(), *value, Type::i64);
  }
  if (const auto list = call.find<Reals>("value_floats")) {
    return numbers_constant<float>(call, Type::f32, *list, {std::ssize(*list)});
  }
  const auto list = call.find<Integers>("value_ints");
  check(list.has_value(), "only numbers are supported");
  return numbers_constant<std::int64_t>(call, Type::i64, *list, {std::ssize(*list)});
}

Results constant_of_shape(Call& call) {
  const auto value = call.find<io::Array>("value");
  return stretch(value ? scalar_of(call.known().embed(*value)) : call.builder().literal(Type::f32, 0),
                 call.extents(0), "ConstantOfShape");
}

Results shape_of(Call& call) {
  const Array x = call.input(0);
  const auto bound = [&](const char* name, int fallback) {
    const std::int64_t given = call.opset() < 15 ? fallback : call.integer(name, fallback);
    return static_cast<int>(std::clamp<std::int64_t>(given < 0 ? given + x.rank() : given, 0, x.rank()));
  };
  Arrays extents;
  for (const int axis : axis_range(bound("start", 0), bound("end", x.rank()))) {
    extents.push_back(call.builder().index({1}, x.extent(axis)));
  }
  return extents.empty() ? zeros(call.builder(), Type::i64, {0}) : concat(extents, 0);
}

/// How many steps of a range fall short of its end. Any of the three may depend on dynamic extents.
IndexExpr range_length(Call& call) {
  const Symbolic start = call.fraction(0);
  const Symbolic stop = call.fraction(1);
  const Symbolic step = call.fraction(2);
  const codegen::Facts& facts = call.builder().facts();
  const int sign = facts.nonnegative(-step.numerator) ? -1 : 1;
  ShapeCheck(call.builder(), "Range", {})
      .at_most(1, step.numerator * sign, "the step is zero, or of an unknown sign");
  const IndexExpr distance = stop.numerator * start.denominator - start.numerator * stop.denominator;
  return facts.reduce(max(0, ceil_div(distance * step.denominator * sign,
                                      step.numerator * start.denominator * stop.denominator * sign)));
}

Results range(Call& call) {
  const Type type = call.input(0).type();
  const auto is_constant = [&](int position) {
    return call.known().constant(call.input(position)).has_value();
  };
  if (is_integer(type) && call.extent(2).constant()) {
    return arange(call.builder(), type, call.extent(0), call.extent(1), call.extent(2).offset());
  }
  if (!is_constant(0) || !is_constant(1) || !is_constant(2)) {
    return progression(call.builder(), type, scalar_of(call.input(0)), scalar_of(call.input(2)),
                       range_length(call));
  }
  const double step = call.real(2);
  check(step != 0, "the step is zero");
  const double count = std::max(std::ceil((call.real(1) - call.real(0)) / step), 0.0);
  check(count < 0x1p62, "the size overflows");
  return progression(call.builder(), type, call.real(0), step, static_cast<std::int64_t>(count));
}

Results eye_like(Call& call) {
  const Array x = call.input(0);
  check(x.rank() == 2, "the input must be a matrix");
  const auto type = call.find<std::int64_t>("dtype");
  return eye(call.builder(), type ? element_type(*type) : x.type(), x.extent(0), x.extent(1),
             call.integer("k", 0));
}

Results cosine_window(Call& call, double a0, double a1, double a2) {
  const IndexExpr size = call.extent(0);
  const Array period = as_array(call.builder(), size - (call.flag("periodic", true) ? 0 : 1), Type::f64);
  const Array angle = arange(call.builder(), Type::f64, 0, size) * (2 * std::numbers::pi) / period;
  return cast(a0 - a1 * cos(angle) + a2 * cos(2 * angle), element_type(call.integer("output_datatype", 1)));
}

/// A 0 copies the input's extent, also where it is a dynamic extent's value. One that comes from the input's
/// own shape is left out of that: when it is 0 the input is empty, and a copy would not fit.
IndexExpr copied_if_zero(const IndexExpr& extent, Array x, int axis) {
  if (axis >= x.rank()) return extent;
  if (extent.constant()) return extent == 0 ? x.extent(axis) : extent;
  const codegen::Facts& facts = x.builder().facts();
  const std::set<int> own = symbols_of(facts.reduce(product(x.shape())));
  const auto is_own = [&](int symbol) { return own.contains(symbol); };
  if (facts.nonnegative(extent - 1) || std::ranges::any_of(symbols_of(facts.reduce(extent)), is_own))
    return extent;
  return max(extent, x.extent(axis) * (1 - extent));
}

Results reshape_to(Call& call) {
  const Array x = call.input(0);
  const bool zero_copies = call.opset() < 14 || !call.flag("allowzero");
  Shape shape = call.extents(1);
  for (int axis = 0; zero_copies && axis < std::ssize(shape); ++axis) {
    shape[axis] = copied_if_zero(shape[axis], x, axis);
  }
  return reshape(x, shape);
}

Results flatten_at(Call& call) {
  const Array x = call.input(0);
  const int axis = call.integer("axis", 1) == x.rank() ? x.rank() : call.axis(x.rank(), 1);
  return reshape(x, {product(extents_of(x, 0, axis)), product(extents_of(x, axis, x.rank()))});
}

Results squeeze_axes(Call& call) {
  const Array x = call.input(0);
  if (const auto axes = call.list("axes", 1, 13); axes && !axes->empty()) {
    return squeeze(x, normal_axes(*axes, x.rank()));
  }
  Axes units = every_axis(x);
  std::erase_if(units, [&](int axis) {
    return !call.workspace().conditions.settle(1 - differs(x.extent(axis), 1), false, "Squeeze's test for 1");
  });
  return squeeze(x, units);
}

Results unsqueeze_axes(Call& call) {
  const Array x = call.input(0);
  const auto axes = call.list("axes", 1, 13);
  check(axes.has_value(), "the axes are missing");
  return expand_dims(x, normal_axes(*axes, x.rank() + static_cast<int>(axes->size())));
}

Results transpose(Call& call) {
  const Array x = call.input(0);
  if (const auto order = call.find<Integers>("perm")) return permute_dims(x, normal_axes(*order, x.rank()));
  const Axes axes = every_axis(x);
  return permute_dims(x, {axes.rbegin(), axes.rend()});
}

/// Unlike `broadcast_to`, a 1 in the new shape stretches too.
Results expand(Call& call) {
  const Array x = call.input(0);
  const Shape asked = call.extents(1);
  const Shape shape = call.broadcaster().meet(asked, x.shape());
  // Only for its check: the new shape must broadcast to the result too.
  const Array model = zeros(call.builder(), Type::boolean, asked);
  stretch(call.broadcaster().stretch(model, shape), shape, "Expand");
  return stretch(call.broadcaster().stretch(x, shape), shape, "Expand");
}

/// An input that is empty along the axis need not match the others, and PyTorch's often do not.
Results concatenate(Call& call) {
  Arrays parts = call.inputs();
  const int rank = std::ranges::max(parts, {}, &Array::rank).rank();
  const int axis = normal_axis(call.required<std::int64_t>("axis"), rank);
  const auto is_empty = [&](Array x) {
    return x.shape() == Shape{0} || (x.rank() == rank && x.extent(axis) == 0);
  };
  if (!std::ranges::all_of(parts, is_empty)) std::erase_if(parts, is_empty);
  return concat(parts, axis);
}

Results split_into(Call& call) {
  const Array x = call.input(0);
  const int axis = call.axis(x.rank(), 0);
  const int parts = call.output_count();
  check(parts > 0, "there are no outputs");
  if (call.opset() < 13) {
    if (const auto sizes = call.find<Integers>("split")) {
      return split(x, axis, {sizes->begin(), sizes->end()});
    }
  } else if (call.has(1)) {
    return split(x, axis, call.extents(1));
  }
  if (call.opset() < 18) return split_evenly(x, axis, parts);
  check(call.required<std::int64_t>("num_outputs") == parts, "num_outputs is not the number of outputs");
  Indices sizes(parts, ceil_div(x.extent(axis), parts));
  sizes.back() = x.extent(axis) - sizes.back() * (parts - 1);
  return split(x, axis, sizes);
}

/// Exporters write "to the end" as the largest 32-bit or 64-bit integer, with which the algebra would
/// overflow.
IndexExpr slice_bound(const IndexExpr& bound, const IndexExpr& extent) {
  const std::int64_t far = extent.constant().value_or(std::numeric_limits<std::int32_t>::max());
  if (bound.constant() && bound.offset() >= far) return extent;
  return bound.constant() && bound.offset() < -far ? -extent - 1 : bound;
}

Results slice_axes(Call& call) {
  Array x = call.input(0);
  const auto bounds = [&](const char* name, int position) {
    if (call.opset() >= 10) return call.extents(position);
    const auto list = call.required<Integers>(name);
    return Indices(list.begin(), list.end());
  };
  const Indices starts = bounds("starts", 1);
  const Indices ends = bounds("ends", 2);
  const auto given_axes = call.list("axes", 3, 10);
  const Axes axes =
      given_axes ? normal_axes(*given_axes, x.rank()) : axis_range(0, static_cast<int>(starts.size()));
  const Integers steps = call.opset() >= 10 && call.has(4) ? call.integers(4) : Integers(starts.size(), 1);
  check(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
        "starts, ends, axes and steps differ in length");

  for (std::size_t k = 0; k < axes.size(); ++k) {
    const IndexExpr extent = x.extent(axes[k]);
    const auto clamped = [&](const IndexExpr& given, const IndexExpr& least, const IndexExpr& most) {
      const IndexExpr bound = call.builder().facts().reduce(slice_bound(given, extent));
      const IndexExpr is_negative = call.builder().facts().reduce(min(max(-bound, 0), 1));
      // On an empty axis, a backward slice has -1 as its most.
      return min(max(bound + is_negative * extent, least), most);
    };
    // No axis is this long, and a longer step would overflow.
    const std::int64_t step = std::clamp<std::int64_t>(steps[k], -(1LL << 40), 1LL << 40);
    check(step != 0, "a step is zero");
    const IndexExpr start = clamped(starts[k], 0, step > 0 ? extent : extent - 1);
    const IndexExpr end = clamped(ends[k], step > 0 ? 0 : -1, step > 0 ? extent : extent - 1);
    const IndexExpr count =
        call.builder().facts().reduce(ceil_div(max(step > 0 ? end - start : start - end, 0), std::abs(step)));
    x = narrow(x, axes[k], count == 0 ? 0 : start, count, step);
  }
  return x;
}

/// Negative amounts remove elements, which happens first.
Array crop_and_pad(Array x, Indices before, Indices after, PadMode mode, const Operand& fill) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    const IndexExpr front = max(-before[axis], 0);
    const IndexExpr removed = front + max(-after[axis], 0);
    if (removed != 0) x = slice_axis(x, axis, Range{.start = front, .count = x.extent(axis) - removed});
    before[axis] = max(before[axis], 0);
    after[axis] = max(after[axis], 0);
  }
  return pad(x, before, after, mode, fill);
}

Results pad_axes(Call& call) {
  const Array x = call.input(0);
  const std::string mode = call.choice("mode", {"constant", "edge", "reflect", "wrap"});
  Indices amounts;
  Operand fill = call.builder().literal(x.type(), 0);
  if (call.opset() < 11) {
    for (const std::int64_t amount : call.required<Integers>("pads")) amounts.emplace_back(amount);
    fill = call.real("value", 0);
  } else {
    amounts = call.extents(1);
    if (call.has(2)) fill = scalar_of(call.input(2));
  }
  const Axes axes =
      call.opset() >= 18 && call.has(3) ? normal_axes(call.integers(3), x.rank()) : every_axis(x);
  check(amounts.size() == 2 * axes.size(), "there must be two pads for each axis");
  Indices before(x.rank());
  Indices after(x.rank());
  for (std::size_t k = 0; k < axes.size(); ++k) {
    before[axes[k]] = amounts[k];
    after[axes[k]] = amounts[k + axes.size()];
  }
  return crop_and_pad(x, before, after,
                      mode == "constant" ? PadMode::constant
                      : mode == "edge"   ? PadMode::edge
                      : mode == "wrap"   ? PadMode::wrap
                                         : PadMode::reflect,
                      fill);
}

Results center_crop_pad(Call& call) {
  const Array x = call.input(0);
  const auto given_axes = call.find<Integers>("axes");
  const Axes axes = given_axes ? normal_axes(*given_axes, x.rank()) : every_axis(x);
  const Shape sizes = call.extents(1);
  check(sizes.size() == axes.size(), "there must be one size for each axis");
  Indices before(x.rank());
  Indices after(x.rank());
  for (std::size_t k = 0; k < axes.size(); ++k) {
    const IndexExpr growth = sizes[k] - x.extent(axes[k]);
    before[axes[k]] = floor_div(max(growth, 0), 2) - floor_div(max(-growth, 0), 2);
    after[axes[k]] = growth - before[axes[k]];
  }
  return crop_and_pad(x, before, after, PadMode::constant, call.builder().literal(x.type(), 0));
}

Results tile_axes(Call& call) {
  const Indices repetitions = call.extents(1);
  check(std::ssize(repetitions) == call.input(0).rank(), "there must be one repeat for each axis");
  return tile(call.input(0), repetitions);
}

Results triangle(Call& call) {
  const Array x = call.input(0, 2);
  const Array offset =
      positions(call.builder(), x.shape(), x.rank() - 1) - positions(call.builder(), x.shape(), x.rank() - 2);
  const Operand diagonal = call.has(1) ? Operand(scalar_of(call.input(1))) : 0;
  return where(call.flag("upper", true) ? greater_equal(offset, diagonal) : less_equal(offset, diagonal), x,
               call.builder().literal(x.type(), 0));
}

IndexExpr block_size(Call& call) {
  const auto size = call.required<std::int64_t>("blocksize");
  check(call.input(0).rank() == 4 && size > 0, "the input must have rank 4, and the block size be positive");
  return size;
}

Results depth_to_space(Call& call) {
  const IndexExpr block = block_size(call);
  const Array x = call.input(0);
  const Shape& s = x.shape();
  const IndexExpr channels = floor_div(s[1], block * block);
  const Array blocks =
      call.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? permute_dims(reshape(x, {s[0], block, block, channels, s[2], s[3]}), {0, 3, 4, 1, 5, 2})
          : permute_dims(reshape(x, {s[0], channels, block, block, s[2], s[3]}), {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {s[0], channels, s[2] * block, s[3] * block});
}

Results space_to_depth(Call& call) {
  const IndexExpr block = block_size(call);
  const Array x = call.input(0);
  const Shape& s = x.shape();
  const IndexExpr height = floor_div(s[2], block);
  const IndexExpr width = floor_div(s[3], block);
  const Array blocks =
      permute_dims(reshape(x, {s[0], s[1], height, block, width, block}), {0, 3, 5, 1, 2, 4});
  return reshape(blocks, {s[0], s[1] * block * block, height, width});
}

}  // namespace

Operators shape_operators() {
  return {
      {"Constant", 1, constant_value},
      {"ConstantOfShape", 9, constant_of_shape},
      {"Shape", 1, shape_of},
      {"Size", 1,
       [](Call& call) -> Results { return call.builder().index({}, product(call.input(0).shape())); }},
      {"Range", 11, range},
      {"EyeLike", 9, eye_like},
      {"HannWindow", 17, [](Call& call) { return cosine_window(call, 0.5, 0.5, 0); }},
      {"HammingWindow", 17, [](Call& call) { return cosine_window(call, 25.0 / 46, 21.0 / 46, 0); }},
      {"BlackmanWindow", 17, [](Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); }},

      {"Reshape", 5, reshape_to},
      {"Flatten", 1, flatten_at},
      {"Squeeze", 1, squeeze_axes},
      {"Unsqueeze", 1, unsqueeze_axes},
      {"Transpose", 1, transpose},
      {"Expand", 8, expand},
      {"Concat", 4, concatenate},
      {"Split", 2, split_into},
      {"Slice", 1, slice_axes},
      {"Pad", 2, pad_axes},
      {"CenterCropPad", 18, center_crop_pad},
      {"Tile", 6, tile_axes},
      {"Trilu", 14, triangle},
      {"DepthToSpace", 1, depth_to_space},
      {"SpaceToDepth", 1, space_to_depth},
  };
}

}  // namespace sinter::onnx
