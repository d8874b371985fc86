// The formulas are those of peers/workloads.py.

#include <cmath>

#include "sinter/tools/bench/bench.h"

namespace sinter::bench {
namespace {

auto vector(const Bench& bench, int position) { return bench.input<float, dyn>(position); }
auto matrix(const Bench& bench, int position) { return bench.input<float, dyn, dyn>(position); }

void poly_chain(Bench& bench) {
  bench.time_expression([](const auto& a, const auto& b,
                           const auto& c) { return (a * b + c) * (a - b) + (0.5 * c + 1.5) * c - a * a; },
                        vector(bench, 0), vector(bench, 1), vector(bench, 2));
}

void bias_gelu(Bench& bench) {
  bench.time_expression([](const auto& x, const auto& bias) { return gelu(x + bias); }, matrix(bench, 0),
                        vector(bench, 1));
}

void swiglu(Bench& bench) {
  bench.time_expression([](const auto& gate, const auto& up) { return silu(gate) * up; }, matrix(bench, 0),
                        matrix(bench, 1));
}

void black_scholes(Bench& bench) {
  const auto prices = [](auto spot, auto strike, auto years) {
    const double rate = 0.02;
    const double sigma = 0.3;
    const auto normal_cdf = [](auto d) { return 0.5 + 0.5 * erf(d * std::sqrt(0.5)); };
    const auto spread = sigma * sqrt(years);
    const auto d1 = (log(spot / strike) + (rate + 0.5 * sigma * sigma) * years) / spread;
    const auto discounted = strike * exp(-rate * years);
    const auto call = spot * normal_cdf(d1) - discounted * normal_cdf(d1 - spread);
    return std::tuple{call, call - spot + discounted};
  };
  bench.time(prices, bench.input<double, dyn>(0), bench.input<double, dyn>(1), bench.input<double, dyn>(2));
}

void masked_softmax(Bench& bench) {
  bench.time_expression(
      [](const auto& x, const auto& mask) { return softmax(where(mask, x * 0.125, -INFINITY)); },
      bench.input<float, dyn, dyn, dyn>(0), bench.input<bool, dyn, dyn>(1));
}

void add_layer_norm(Bench& bench) {
  bench.time_expression([](const auto& x, const auto& residual, const auto& gamma,
                           const auto& beta) { return layer_norm(x + residual, gamma, beta); },
                        matrix(bench, 0), matrix(bench, 1), bench.weight<float, dyn>(2),
                        bench.weight<float, dyn>(3));
}

void rms_norm_bf16(Bench& bench) {
  bench.time_expression([](const auto& x, const auto& gamma) { return rms_norm(x, gamma); },
                        bench.input<bf16, dyn, dyn>(0), bench.weight<bf16, dyn>(1));
}

void row_losses(Bench& bench) {
  bench.time_expression([](const auto& logits, const auto& labels) { return cross_entropy(logits, labels); },
                        matrix(bench, 0), bench.input<i64, dyn>(1));
}

void standardize_columns(Bench& bench) {
  bench.time_expression([](const auto& x) { return (x - mean<0>(x)) * rsqrt(var<0>(x) + 1e-5); },
                        matrix(bench, 0));
}

void adam_step(Bench& bench) {
  const auto step = [](auto p, auto g, auto m, auto v) {
    m = 0.9 * m + 0.1 * g;
    v = 0.999 * v + 0.001 * g * g;
    return std::tuple{p - 0.001 * m / (sqrt(v) + 1e-8), m, v};
  };
  bench.time(step, vector(bench, 0), vector(bench, 1), vector(bench, 2), vector(bench, 3));
}

void rope(Bench& bench) {
  const auto rotate = [](auto x, auto cosines, auto sines) {
    const auto [a, b] = split<-1, 2>(x);
    const auto c = cosines(whole, newaxis);
    const auto s = sines(whole, newaxis);
    return concat<-1>(a * c - b * s, b * c + a * s);
  };
  bench.time(rotate, bench.input<float, dyn, dyn, dyn>(0), matrix(bench, 1), matrix(bench, 2));
}

void harris(Bench& bench) {
  using Image = Value<float, dyn, dyn>;
  const auto response = [](const Image& image) {
    const auto before = range(0, -2);
    const auto middle = range(1, -1);
    const auto after = from(2);
    const auto box = [&](const Image& x) {
      const Image y = x(before) + x(middle) + x(after);
      return y(whole, before) + y(whole, middle) + y(whole, after);
    };
    const Image dx = image(whole, after) - image(whole, before);
    const Image dy = image(after) - image(before);
    const Image gx = dx(before) + 2 * dx(middle) + dx(after);
    const Image gy = dy(whole, before) + 2 * dy(whole, middle) + dy(whole, after);
    const Image xx = box(gx * gx);
    const Image yy = box(gy * gy);
    const Image xy = box(gx * gy);
    const Image trace = xx + yy;
    return xx * yy - xy * xy - 0.04 * trace * trace;
  };
  bench.time(response, matrix(bench, 0));
}

void nbody(Bench& bench) {
  const auto accelerations = [](auto position, auto mass) {
    const auto d = position(whole, newaxis, whole) - position(whole, whole, newaxis);
    const auto inverse = rsqrt(d(0) * d(0) + d(1) * d(1) + d(2) * d(2) + 0.01);
    return sum<-1>(d * (mass * inverse * inverse * inverse));
  };
  bench.time(accelerations, bench.input<float, 3, dyn>(0), vector(bench, 1));
}

void nearest_centroid(Bench& bench) {
  bench.time_expression(
      [](const auto& points, const auto& centroids) {
        return argmin<-1>(sum<-1>(square(points(whole, newaxis) - centroids)));
      },
      matrix(bench, 0), matrix(bench, 1));
}

void embedding_bag(Bench& bench) {
  bench.time_expression(
      [](const auto& table, const auto& indices) { return sum<1>(take<0>(table, indices)); },
      matrix(bench, 0), bench.input<i64, dyn, dyn>(1));
}

void add_rows(Bench& bench) {
  bench.time_expression([](const auto& base, const auto& indices,
                           const auto& values) { return index_add<0>(base, indices, values); },
                        matrix(bench, 0), bench.input<i64, dyn>(1), matrix(bench, 2));
}

void transpose_add(Bench& bench) {
  bench.time_expression([](const auto& a, const auto& b) { return a + matrix_transpose(b); },
                        matrix(bench, 0), matrix(bench, 1));
}

}  // namespace

Workloads fused_workloads() {
  return {{"poly_chain", poly_chain},
          {"bias_gelu", bias_gelu},
          {"swiglu", swiglu},
          {"black_scholes", black_scholes},
          {"masked_softmax", masked_softmax},
          {"add_layer_norm", add_layer_norm},
          {"rms_norm_bf16", rms_norm_bf16},
          {"cross_entropy", row_losses},
          {"standardize_columns", standardize_columns},
          {"adam_step", adam_step},
          {"rope", rope},
          {"harris", harris},
          {"nbody", nbody},
          {"nearest_centroid", nearest_centroid},
          {"embedding_bag", embedding_bag},
          {"scatter_add", add_rows},
          {"transpose_add", transpose_add}};
}

}  // namespace sinter::bench
