// A first look: a result, the kernels that made it, and their time beside plain loops.

#include <sinter/sinter.h>

#include <chrono>
#include <cmath>
#include <iostream>

using namespace sinter;

namespace {

using Matrix = Tensor<float, dyn, dyn>;
using Vector = Tensor<float, dyn>;

void plain_loops(Matrix& y, const Matrix& x, const Vector& bias) {
  const i64 width = bias.size();
  for (i64 row = 0; row < x.extent(0); ++row) {
    const float* in = &x.at(row, 0);
    float* out = &y.at(row, 0);
    float top = -INFINITY;
    for (i64 i = 0; i < width; ++i) {
      const float shifted = in[i] + bias.data()[i];
      out[i] = 0.5F * shifted * (1 + std::erf(shifted * 0.70710678F));
      top = std::max(top, out[i]);
    }
    float total = 0;
    for (i64 i = 0; i < width; ++i) total += out[i] = std::exp(out[i] - top);
    for (i64 i = 0; i < width; ++i) out[i] /= total;
  }
}

double best_milliseconds(int runs, const std::function<void()>& work) {
  double best = INFINITY;
  for (int run = 0; run < runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    work();
    best = std::min(
        best, std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

}  // namespace

int main() {
  Matrix x = {{1, 2, 3}, {0, -1, 4}};
  Vector bias = {0.5, 0, -0.5};
  // An expression keeps the values that it was written with, so this writes it anew for each use.
  const auto probabilities = [&] { return softmax<1>(gelu(x + bias)); };
  std::cout << "softmax<1>(gelu(x + bias)) =\n" << probabilities() << "\n\n";

  x = random_normal<float>(/*seed=*/1, /*stream=*/0, 512, 1024);
  bias = random_normal<float>(1, 1, 1024);
  std::cout << explain(probabilities(), "fused") << "\n";

  Matrix ours;
  Matrix theirs = x;
  const double loops = best_milliseconds(10, [&] { plain_loops(theirs, x, bias); });
  fmt::print("On 512 x 1024 floats:\n  plain loops          {:7.3f} ms\n", loops);
  for (const int threads : {1, Context::current().threads()}) {
    Context context({.threads = threads});
    const Context::Scope scope(context);
    const double sinter = best_milliseconds(100, [&] { ours = probabilities(); });
    fmt::print("  sinter, {:2} thread(s) {:7.3f} ms, {:.0f} times as fast\n", threads, sinter,
               loops / sinter);
  }
  fmt::print("The results differ by at most {:.1e}.\n", max(abs(ours - theirs)).item());
  return allclose(ours, theirs, 1e-4) ? 0 : 1;
}
