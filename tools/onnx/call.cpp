#include "sinter/tools/onnx/call.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "sinter/codegen/graph/shape_rules.h"

namespace sinter::onnx {

using namespace codegen;

Array Value::array() const {
  check(kind == Kind::tensor, "expected a tensor, not a sequence or an empty optional");
  check(!is_nibbles, "4-bit integers can only be dequantised");
  return tensor;
}

const Value& Call::value(int position) {
  if (!has(position)) throw Error(fmt::format("input {} is missing", position));
  read_inputs_.insert(position);
  return parts_.inputs[position];
}

Array Call::input(int position) { return value(position).array(); }

Array Call::input(int position, int least_rank) {
  const Array value = input(position);
  if (value.rank() < least_rank) {
    throw Error(
        fmt::format("input {} has rank {}, but needs at least {}", position, value.rank(), least_rank));
  }
  return value;
}

Arrays Call::inputs() {
  Arrays values = {input(0)};
  while (values.size() < parts_.inputs.size()) values.push_back(input(static_cast<int>(values.size())));
  return values;
}

Arrays Call::broadcast_inputs(int count) {
  Arrays values = {input(0)};
  while (std::ssize(values) < count) values.push_back(input(static_cast<int>(values.size())));
  return broadcaster().together(values);
}

Array Call::stretched(int position, const Shape& shape) {
  const Array x = broadcaster().stretch(input(position), shape);
  ShapeCheck shapes(builder(), "broadcasting", {x.shape(), shape});
  rules::broadcast_to(shapes, x.shape(), shape);
  return x;
}

const Arrays& Call::sequence(int position) {
  if (value(position).kind != Value::Kind::sequence) {
    throw Error(fmt::format("input {} must be a sequence", position));
  }
  return value(position).items;
}

void Call::fail_unknown(Array value, std::string_view what) const {
  std::vector<NodeId> sources = known().inputs_of(value);
  if (!sources.empty()) throw NeedsInputs{std::move(sources)};
  throw Error(fmt::format(
      "{} cannot be computed at import; if it depends on a named dimension, fix that with --dim", what));
}

void Call::fail_unknown(int position) { fail_unknown(input(position), fmt::format("input {}", position)); }

Indices Call::extents(int position) {
  if (is_float(input(position).type())) throw Error(fmt::format("input {} must hold integers", position));
  std::optional<Indices> elements = known().symbolic(input(position));
  if (!elements) fail_unknown(position);
  return *std::move(elements);
}

IndexExpr Call::extent(int position) {
  if (product(input(position).shape()) != 1) {
    throw Error(fmt::format("input {} must hold one value", position));
  }
  return extents(position)[0];
}

Symbolic Call::fraction(int position) {
  const std::optional<Symbolics> elements = known().fractions(input(position));
  if (!elements || elements->size() != 1) fail_unknown(position);
  const Symbolic& element = elements->front();
  if (element.factor == 1) return element;
  // A constant is exactly its 24 digits over a power of two.
  const int shift = 23 - std::ilogb(element.factor);
  if (element.numerator != 1 || shift > 48) fail_unknown(position);
  return {static_cast<std::int64_t>(std::ldexp(element.factor, shift)), std::int64_t{1} << shift};
}

Integers Call::integers(int position) {
  Integers values;
  for (const IndexExpr& element : extents(position)) {
    values.push_back(static_extent(element, fmt::format("input {}", position)));
  }
  return values;
}

Reals Call::reals(int position) {
  const std::optional<io::Array> array = known().constant(input(position));
  if (!array) fail_unknown(position);
  Reals values;
  for (const Bits bits : elements_of(*array)) values.push_back(to_real(array->type, bits));
  return values;
}

double Call::real(int position) {
  if (product(input(position).shape()) != 1) {
    throw Error(fmt::format("input {} must hold one value", position));
  }
  return reals(position)[0];
}

std::int64_t Call::integer(const std::string& name, std::int64_t fallback) {
  return find<std::int64_t>(name).value_or(fallback);
}

std::string Call::choice(const std::string& name, const Strings& choices) {
  std::string value = find<std::string>(name).value_or(choices[0]);
  if (std::ranges::count(choices, value) == 0) {
    throw Error(fmt::format("{} {:?} is not supported, only {}", name, value, fmt::join(choices, ", ")));
  }
  return value;
}

int Call::axis(int rank, std::int64_t fallback) { return normal_axis(integer("axis", fallback), rank); }

std::optional<Integers> Call::list(const std::string& name, int position, int moved) {
  if (opset() < moved) return find<Integers>(name);
  return has(position) ? std::optional(integers(position)) : std::nullopt;
}

void Call::check_all_read() const {
  for (const auto& [name, value] : parts_.attributes) {
    if (!read_attributes_.contains(name)) throw Error(fmt::format("attribute {:?} is unknown", name));
  }
  for (int position = 0; position < std::ssize(parts_.inputs); ++position) {
    if (has(position) && !read_inputs_.contains(position)) {
      throw Error(fmt::format("input {} is unknown", position));
    }
  }
}

void check(bool condition, std::string_view problem) {
  if (!condition) throw Error(std::string(problem));
}

int normal_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) throw Error(fmt::format("there is no axis {} at rank {}", axis, rank));
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> normal_axes(const Integers& axes, int rank) {
  std::vector<int> result;
  for (const std::int64_t axis : axes) {
    result.push_back(normal_axis(axis, rank));
    if (std::ranges::count(result, result.back()) > 1) throw Error(fmt::format("axis {} is repeated", axis));
  }
  return result;
}

std::vector<int> axis_range(int first, int end) {
  std::vector<int> axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

std::int64_t static_extent(const IndexExpr& extent, std::string_view what) {
  if (!extent.constant()) {
    throw Error(fmt::format("{} depends on a named dimension; fix that with --dim", what));
  }
  return extent.offset();
}

}  // namespace sinter::onnx
