// The formulas are those of peers/workloads.py.

#include "sinter/tools/bench/bench.h"

namespace sinter::bench {
namespace {

template <class T, i64... E>
void product(Bench& bench) {
  bench.time_expression([](const auto& a, const auto& b) { return matmul(a, b); }, bench.input<T, E...>(0),
                        bench.input<T, E...>(1));
}

void linear_gelu(Bench& bench) {
  bench.time_expression(
      [](const auto& x, const auto& weight, const auto& bias) { return gelu(linear(x, weight, bias)); },
      bench.input<float, dyn, dyn>(0), bench.weight<float, dyn, dyn>(1), bench.weight<float, dyn>(2));
}

void mlp(Bench& bench) {
  const auto layer = [&](int position) {
    return [weight = bench.weight<float, dyn, dyn>(position),
            bias = bench.weight<float, dyn>(position + 1)](const auto& x) { return linear(x, weight, bias); };
  };
  bench.time_expression([first = layer(1), second = layer(3),
                         third = layer(5)](const auto& x) { return third(relu(second(relu(first(x))))); },
                        bench.input<float, dyn, dyn>(0));
}

void causal_attention(Bench& bench) {
  const auto heads = [&](int position) { return bench.input<float, dyn, dyn, dyn>(position); };
  bench.time_expression(
      [](const auto& q, const auto& k, const auto& v) { return attention(q, k, v, causal); }, heads(0),
      heads(1), heads(2));
}

void conv_relu(Bench& bench) {
  bench.time_expression([](const auto& x, const auto& weight,
                           const auto& bias) { return relu(conv2d<nhwc>(x, weight, bias, {.padding = 1})); },
                        bench.input<float, dyn, dyn, dyn, dyn>(0), bench.weight<float, dyn, 3, 3, dyn>(1),
                        bench.weight<float, dyn>(2));
}

}  // namespace

Workloads contraction_workloads() {
  return {{"gemm", product<float, dyn, dyn>},
          {"gemm_bf16", product<bf16, dyn, dyn>},
          {"linear_gelu", linear_gelu},
          {"mlp", mlp},
          {"batched_matmul", product<float, dyn, dyn, dyn>},
          {"causal_attention", causal_attention},
          {"conv_relu", conv_relu}};
}

}  // namespace sinter::bench
