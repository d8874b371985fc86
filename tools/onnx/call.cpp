#include "sinter/tools/onnx/call.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace sinter::onnx {

using namespace codegen;

Array Call::input(int position) {
  if (!has(position)) throw Error(fmt::format("input {} is missing", position));
  read_inputs_.insert(position);
  return parts_.inputs[position];
}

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

void Call::fail_unknown(int position) {
  std::vector<NodeId> sources = folder_.inputs_of(input(position));
  if (!sources.empty()) throw NeedsInputs{std::move(sources)};
  throw Error(fmt::format(
      "input {} cannot be computed at import; if it depends on a named dimension, fix that with --dim",
      position));
}

Indices Call::extents(int position) {
  if (is_float(input(position).type())) throw Error(fmt::format("input {} must hold integers", position));
  std::optional<Indices> elements = folder_.symbolic(input(position));
  if (!elements) fail_unknown(position);
  return *std::move(elements);
}

IndexExpr Call::extent(int position) {
  if (product(input(position).shape()) != 1) {
    throw Error(fmt::format("input {} must hold one value", position));
  }
  return extents(position)[0];
}

Integers Call::integers(int position) {
  Integers values;
  for (const IndexExpr& element : extents(position)) {
    values.push_back(static_extent(element, fmt::format("input {}", position)));
  }
  return values;
}

Reals Call::reals(int position) {
  const std::optional<io::Array> array = folder_.constant(input(position));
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
