// Matrix products and normalisations.
#include <map>

#include "sinter/tools/onnx/operators/table.h"
#include "sinter/tools/onnx/tensors.h"

namespace sinter::onnx {
namespace {

Array scaled(Array x, double factor) {
  if (factor == 1) return x;
  return is_float(x.type()) ? x * factor : cast(cast(x, Type::f64) * factor, x.type());
}

/// An optional input in the type of `like`, to whose shape it must broadcast.
Array parameter(Call& call, int position, Array like) {
  return call.has(position) ? cast(call.stretched(position, like.shape()), like.type()) : Array();
}

/// One label for each axis. Those under an ellipsis are digits, which count from its right.
std::string labels_of(std::string term, int rank) {
  const std::size_t dots = term.find("...");
  if (dots == std::string::npos) return term;
  term.erase(dots, 3);
  for (char digit = '0'; std::ssize(term) < rank; ++digit) term.insert(dots, 1, digit);
  return term;
}

/// Axes with one label broadcast. `einsum` reports what is wrong with the equation.
Results einstein_sum(Call& call) {
  const auto equation = call.required<std::string>("equation");
  Arrays operands = call.inputs();
  std::string terms = equation.substr(0, equation.find("->")) + ',';
  std::erase(terms, ' ');
  Strings labels;
  std::map<char, IndexExpr> extents;
  for (const Array x : operands) {
    labels.push_back(labels_of(terms.substr(0, terms.find(',')), x.rank()));
    terms.erase(0, terms.find(',') + 1);
    check(std::ssize(labels.back()) == x.rank(), "a term does not have one label for each axis");
    for (const int axis : every_axis(x)) {
      IndexExpr& extent = extents.try_emplace(labels.back()[axis], 1).first->second;
      extent = call.broadcaster().meet(extent, x.extent(axis));
    }
  }
  for (std::size_t k = 0; k < operands.size(); ++k) {
    Shape shape;
    for (const char label : labels[k]) shape.push_back(extents.at(label));
    operands[k] = call.broadcaster().stretch(operands[k], shape);
  }
  return cast(einsum(equation, operands), operands[0].type());
}

/// By Gaussian elimination with row pivots, unrolled.
Results determinant(Call& call) {
  Array a = widen(call.input(0, 2));
  check(is_float(a.type()) && call.builder().facts().equal(a.extent(-1), a.extent(-2)),
        "the matrices must be square, and of floats");
  const Shape batch = extents_of(a, 0, a.rank() - 2);
  Array total = ones(call.builder(), a.type(), joined(batch, {1, 1}));
  const auto first = [](Array x, int axis) { return slice_axis(x, axis, Range{.start = 0, .count = 1}); };
  const auto rest = [](Array x, int axis) { return slice_axis(x, axis, Range{.start = 1}); };
  for (std::int64_t left = static_extent(a.extent(-1), "the size of the matrices"); left > 0; --left) {
    const Array best = argmax(abs(first(a, -1)), {-2}, true);
    const Array row = take_along_axis(a, best, -2);
    const Array others =
        rest(where(equal(positions(call.builder(), a.shape(), -2), best), first(a, -2), a), -2);
    const Array pivot = first(row, -1);
    total = total * where(equal(best, 0), pivot, -pivot);
    a = rest(others, -1) - first(others, -1) / where(equal(pivot, 0), 1, pivot) * rest(row, -1);
  }
  return cast(reshape(total, batch), call.input(0).type());
}

/// In the precision that `stash_type` asks for, or a higher one.
Array stashed(Call& call, Array x) {
  return element_type(call.integer("stash_type", 1)) == Type::f64 ? cast(x, Type::f64) : widen(x);
}

Array per_channel(Call& call, int position, Array like) {
  return along(cast(call.input(position), like.type()), 1, like.rank());
}

Results layer_normalization(Call& call) {
  const Array x = stashed(call, call.input(0));
  const Axes axes = axis_range(call.axis(x.rank(), -1), x.rank());
  call.input(1);
  const Array y = layer_norm(x, axes, parameter(call, 1, x), parameter(call, 2, x), epsilon(call));
  const Type stash_type = element_type(call.integer("stash_type", 1));
  return {cast(y, call.input(0).type()), cast(mean(x, axes, true), stash_type),
          cast(rsqrt(var(x, axes, true) + epsilon(call)), stash_type)};
}

Results rms_normalization(Call& call) {
  const Array x = stashed(call, call.input(0));
  const Axes axes = axis_range(call.axis(x.rank(), -1), x.rank());
  return cast(rms_norm(x, axes, parameter(call, 1, x), epsilon(call)), call.input(1).type());
}

Results instance_normalization(Call& call) {
  const Array x = widen(call.input(0, 3));
  return cast(
      layer_norm(x, axis_range(2, x.rank()), per_channel(call, 1, x), per_channel(call, 2, x), epsilon(call)),
      call.input(0).type());
}

Results group_normalization(Call& call) {
  const Array x = stashed(call, call.input(0, 2));
  const auto groups = call.required<std::int64_t>("num_groups");
  check(groups > 0, "num_groups must be positive");
  const IndexExpr members = floor_div(x.extent(1), groups);
  const Array grouped = reshape(x, joined({x.extent(0), groups, members}, extents_of(x, 2, x.rank())));
  // Opset 18 has a scale and a bias for each group, and 21 for each channel.
  const Shape each = joined({groups, call.opset() < 21 ? 1 : members}, Shape(x.rank() - 2, 1));
  const Array y =
      layer_norm(grouped, axis_range(2, grouped.rank()), reshape(cast(call.input(1), x.type()), each),
                 reshape(cast(call.input(2), x.type()), each), epsilon(call));
  return cast(reshape(y, x.shape()), call.input(0).type());
}

Results batch_normalization(Call& call) {
  // A vector has one channel.
  const Array x = widen(call.input(0, 1).rank() == 1 ? expand_dims(call.input(0), {1}) : call.input(0));
  check(call.opset() >= 9 || call.flag("spatial", true), "statistics for each activation are not supported");
  check(call.opset() >= 7 || call.flag("is_test"), "training is supported from opset 14 on");
  const double momentum = call.real("momentum", 0.9F);
  Arrays results(1);
  Arrays statistics = {per_channel(call, 3, x), per_channel(call, 4, x)};
  if (call.opset() >= 14 && call.flag("training_mode")) {
    Axes others = axis_range(1, x.rank());
    others[0] = 0;
    const Arrays measured = {along(mean(x, others), 1, x.rank()), along(var(x, others), 1, x.rank())};
    for (int k = 0; k < 2; ++k) {
      results.push_back(
          cast(flatten(statistics[k] * momentum + measured[k] * (1 - momentum)), call.input(3 + k).type()));
    }
    statistics = measured;
  }
  const Array gain =
      call.known().fold(per_channel(call, 1, x) / sqrt(statistics[1] + epsilon(call)), kTableElements);
  const Array y = (x - statistics[0]) * gain + per_channel(call, 2, x);
  results[0] = cast(reshape(y, call.input(0).shape()), call.input(0).type());
  return results;
}

Results mean_variance_normalization(Call& call) {
  const Array x = widen(call.input(0));
  const Axes axes = normal_axes(call.find<Integers>("axes").value_or(Integers{0, 2, 3}), x.rank());
  return cast((x - mean(x, axes, true)) / (stddev(x, axes, true) + 1e-9), call.input(0).type());
}

Results lp_normalization(Call& call) {
  const Array x = widen(call.input(0));
  const Axes axes = {call.axis(x.rank(), -1)};
  const std::int64_t p = call.integer("p", 2);
  check(p == 1 || p == 2, "p must be 1 or 2");
  const Array norm = p == 1 ? sum(abs(x), axes, true) : sqrt(sum(square(x), axes, true));
  return cast(where(equal(norm, 0), 0, x / norm), call.input(0).type());
}

Results local_response_normalization(Call& call) {
  const Array x = widen(call.input(0, 2));
  const auto size = call.required<std::int64_t>("size");
  check(size > 0, "the size must be positive");
  Indices before(x.rank());
  Indices after(x.rank());
  before[1] = (size - 1) / 2;
  after[1] = size / 2;
  const Array energy = sum(sliding_window(pad(square(x), before, after), 1, size), {-1});
  const Array base = call.real("bias", 1) + call.real("alpha", 1e-4F) / static_cast<double>(size) * energy;
  return cast(x / pow(base, call.real("beta", 0.75F)), call.input(0).type());
}

}  // namespace

Array general_product(Call& call) {
  Array a = call.input(0);
  Array b = call.input(1);
  check(a.rank() == 2 && b.rank() == 2, "both factors must be matrices");
  if (call.flag("transA")) a = matrix_transpose(a);
  if (call.flag("transB")) b = matrix_transpose(b);
  Array y = scaled(widen(matmul(a, b)), call.real("alpha", 1));
  const double beta = call.real("beta", 1);
  if (const Array c = parameter(call, 2, y); c && beta != 0) y = y + scaled(c, beta);
  return cast(y, a.type());
}

Operators layer_operators() {
  return {
      {"MatMul", 1,
       [](Call& call) -> Results {
         return cast(matrix_product(call, call.input(0), call.input(1)), call.input(0).type());
       }},
      {"Gemm", 1, [](Call& call) -> Results { return general_product(call); }},
      {"Einsum", 12, einstein_sum},
      {"Det", 11, determinant},
      // ONNX Runtime's optimiser writes these two into models of any opset.
      {"LayerNormalization", 1, layer_normalization},
      {"SimplifiedLayerNormalization", 1, rms_normalization},
      {"RMSNormalization", 23, rms_normalization},
      {"InstanceNormalization", 1, instance_normalization},
      {"GroupNormalization", 18, group_normalization},
      {"BatchNormalization", 6, batch_normalization},
      {"MeanVarianceNormalization", 9, mean_variance_normalization},
      {"LpNormalization", 1, lp_normalization},
      {"LRN", 1, local_response_normalization},
  };
}

}  // namespace sinter::onnx
