// Finds clusters of points with Lloyd's algorithm.

#include <sinter/sinter.h>

#include <iostream>

using namespace sinter;

int main() {
  constexpr int kPoints = 100'000;
  const Tensor<float, 4, 3> centres = {{0, 0, 0}, {6, 0, 1}, {0, 6, -2}, {5, 5, 5}};
  const Tensor<float, dyn, 3> points =
      take<0>(centres, arange(kPoints) % 4) + random_normal<float, dyn, 3>(1, 0, kPoints);

  // Moves each centroid to the mean of the points that are nearest to it, and says how far any has moved.
  const auto refine = jit([](auto& centroids, auto x) {
    const auto nearest = argmin<1>(sum<-1>(square(x(whole, newaxis) - centroids)));
    const auto totals = index_add<0>(zeros_like(centroids), nearest, x);
    const auto counts = index_add<0>(zeros_like(centroids(whole, range<1>(0))), nearest, 1);
    const auto before = centroids;
    centroids = where(counts > 0, totals / counts, before);
    return max(abs(centroids - before));
  });

  Tensor<float, 4, 3> centroids = points(range<4>(0));
  int rounds = 1;
  while (refine(inout(centroids), points).item() > 1e-4 && rounds < 100) ++rounds;
  std::cout << "After " << rounds << " rounds, the centroids are\n" << round(100 * centroids) / 100 << "\n";
  return allclose(centroids, centres, 0, 0.05) ? 0 : 1;
}
