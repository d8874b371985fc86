// Spreads two spots of heat over a plate whose edges stay cold, and draws the plate.
//
//   heat [PICTURE.ppm]

#include <sinter/sinter.h>

#include <cmath>
#include <fstream>

using namespace sinter;

int main(int argc, char** argv) {
  constexpr int kSide = 256;
  constexpr int kSteps = 400;
  constexpr double kRate = 0.2;
  constexpr double kVariance = 64;

  const auto spot = [&](int row, int column) {
    const auto axis = arange<float>(kSide);
    return exp(-(square(axis(whole, newaxis) - row) + square(axis - column)) / (2 * kVariance));
  };
  Tensor<float, dyn, dyn> plate = spot(96, 80) + 0.6 * spot(160, 170);

  const auto diffuse = jit([](auto& u, auto rate) {
    const auto inner = range(1, -1);
    const auto neighbours = u(upto(-2), inner) + u(from(2), inner) + u(inner, upto(-2)) + u(inner, from(2));
    u(inner, inner) += rate * (neighbours - 4 * u(inner, inner));
  });
  for (int step = 0; step < kSteps; ++step) diffuse(inout(plate), kRate);

  // From black through red and yellow to white.
  const Tensor pixels =
      cast<u8>(255 * clip(3 * (plate / max(plate))(ellipsis, newaxis) - arange<float, 3>(), 0, 1));
  const std::string path = argc > 1 ? argv[1] : "heat.ppm";
  std::ofstream picture(path, std::ios::binary);
  picture << "P6 " << kSide << " " << kSide << " 255\n";
  picture.write(reinterpret_cast<const char*>(pixels.data()), pixels.size()).flush();
  fmt::print("{} {}\n", picture ? "Wrote" : "Could not write", path);

  // A Gaussian stays one, and its variance grows by twice the rate in each step.
  const double peak = max(plate).item();
  const double exact = kVariance / (kVariance + 2 * kRate * kSteps);
  fmt::print("The peak is {:.4f}; in theory it is {:.4f}.\n", peak, exact);
  return picture && std::abs(peak - exact) < 1e-3 ? 0 : 1;
}
