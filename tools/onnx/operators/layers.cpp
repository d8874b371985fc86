// Matrix products and normalisations.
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
  if (!call.has(position)) return {};
  stretch(call.input(position), like.shape(), "scale or bias");  // Only for its check.
  return cast(call.input(position), like.type());
}

Results general_product(Call& call) {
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

double epsilon(Call& call) { return call.real("epsilon", 1e-5F); }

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
  const Array x = widen(call.input(0, 2));
  check(call.opset() >= 9 || call.flag("spatial", true), "statistics for each activation are not supported");
  check(call.opset() >= 7 || call.flag("is_test"), "training is supported from opset 14 on");
  const double momentum = call.real("momentum", 0.9F);
  Results results = {Array()};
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
      call.folder().fold(per_channel(call, 1, x) / sqrt(statistics[1] + epsilon(call)), kTableElements);
  results[0] = cast((x - statistics[0]) * gain + per_channel(call, 2, x), call.input(0).type());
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

Operators layer_operators() {
  return {
      {"MatMul", 1,
       [](Call& call) -> Results {
         return cast(matmul(call.input(0), call.input(1)), call.input(0).type());
       }},
      {"Gemm", 1, general_product},
      {"Einsum", 12,
       [](Call& call) -> Results {
         return cast(einsum(call.required<std::string>("equation"), call.inputs()), call.input(0).type());
       }},
      {"LayerNormalization", 17, layer_normalization},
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
