// ONNX Runtime's fused norms, activations and products, taken apart again.
#include <fmt/format.h>

#include "sinter/tools/onnx/operators/table.h"

namespace sinter::onnx {
namespace {

Array plus_optional(Call& call, Array x, int position) {
  return call.has(position) ? x + call.stretched(position, x.shape()) : x;
}

Results skip_normalization(Call& call, bool centres) {
  const Array total = plus_optional(call, plus_optional(call, call.input(0, 1), 1), centres ? 4 : 3);
  const double small = epsilon(call, 1e-12F);
  return {centres ? layer_norm(total, {-1}, call.input(2), call.optional(3), small)
                  : rms_norm(total, {-1}, call.input(2), small),
          Array(), Array(), total};
}

Results embed_normalization(Call& call) {
  const Array ids = call.input(0, 2);
  const Array places =
      call.has(8) ? call.stretched(8, ids.shape()) : positions(call.builder(), ids.shape(), 1);
  Array total = take(call.input(2), ids, 0) + take(call.input(3), places, 0);
  if (call.has(1) || call.has(4)) total = total + take(call.input(4), call.input(1), 0);
  call.find<std::int64_t>("mask_index_type");
  const Array lengths = call.has(7) ? cast(count_nonzero(equal(call.input(7), 1), {1}), Type::i32)
                                    : zeros(call.builder(), Type::i32, {ids.extent(0)});
  return {layer_norm(total, {-1}, call.input(5), call.input(6), epsilon(call, 1e-12F)), lengths, total};
}

Results fused_product(Call& call) {
  const auto factor = [&](int position, const std::string& letter) {
    Array x = call.input(position, 1);
    if (call.flag("transBatch" + letter)) x = moveaxis(x, 0, -2);
    return call.flag("trans" + letter) && x.rank() > 1 ? matrix_transpose(x) : x;
  };
  const Array a = factor(0, "A");
  return matrix_product(call, a, factor(1, "B")) * call.real("alpha", 1);
}

Array activated(Call& call, Array x, const std::function<double(const char*, float)>& parameter) {
  const std::string name = call.find<std::string>("activation").value_or("");
  if (name.empty()) return x;
  if (name == "Clip") {
    const double low = parameter("min", 0);
    return clip(x, low, parameter("max", 0));
  }
  if (const Array y = activation(name, x, parameter)) return y;
  throw Error(fmt::format("the activation {:?} is not supported", name));
}

Results fused_general_product(Call& call) {
  return activated(call, general_product(call), [&](const char* name, float fallback) {
    return call.real(std::string("activation_") + name, fallback);
  });
}

Results fused_convolution(Call& call) {
  const Reals parameters = call.find<Reals>("activation_params").value_or(Reals());
  std::size_t next = 0;
  const Array y = plus_optional(call, convolve(call, call.input(0), call.input(1), call.optional(2)), 3);
  return activated(call, y, [&](const char* /*name*/, float /*fallback*/) {
    check(next < parameters.size(), "there are too few activation_params");
    return parameters[next++];
  });
}

}  // namespace

Operators fused_operators() {
  return {
      {"Gelu", 1, [](Call& call) -> Results { return gelu(call.input(0)); }},
      {"BiasGelu", 1, [](Call& call) -> Results { return gelu(call.input(0) + call.input(1)); }},
      {"FastGelu", 1, [](Call& call) -> Results { return gelu_tanh(plus_optional(call, call.input(0), 1)); }},
      {"QuickGelu", 1,
       [](Call& call) -> Results {
         return call.input(0) * sigmoid(call.input(0) * call.real("alpha", 1.702F));
       }},
      {"SkipLayerNormalization", 1, [](Call& call) { return skip_normalization(call, true); }},
      {"SkipSimplifiedLayerNormalization", 1, [](Call& call) { return skip_normalization(call, false); }},
      {"EmbedLayerNormalization", 1, embed_normalization},
      {"FusedMatMul", 1, fused_product},
      {"FusedGemm", 1, fused_general_product},
      {"FusedConv", 1, fused_convolution},
  };
}

}  // namespace sinter::onnx
