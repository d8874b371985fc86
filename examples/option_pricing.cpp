// Prices call options by Monte Carlo. The random numbers are made inside the kernels.

#include <sinter/sinter.h>

#include <cmath>

using namespace sinter;

namespace {

constexpr double kSpot = 100;
constexpr double kInterest = 0.03;
constexpr double kVolatility = 0.25;
constexpr double kYears = 1;

double black_scholes(double strike) {
  const auto normal_cdf = [](double x) { return std::erfc(-x / std::sqrt(2.0)) / 2; };
  const double spread = kVolatility * std::sqrt(kYears);
  const double d = (std::log(kSpot / strike) + kInterest * kYears) / spread + spread / 2;
  return kSpot * normal_cdf(d) - strike * std::exp(-kInterest * kYears) * normal_cdf(d - spread);
}

}  // namespace

int main() {
  constexpr int kMonths = 12;
  const auto price = jit([](auto strike, Index paths, Index seed) {
    const double dt = kYears / kMonths;
    const auto shocks = random_normal<float, kMonths, dyn>(seed, 0, paths);
    const auto returns =
        (kInterest - kVolatility * kVolatility / 2) * dt + kVolatility * std::sqrt(dt) * shocks;
    const auto prices = kSpot * exp(cumulative_sum<0>(returns));
    const auto payoff = [&](auto settlement) {
      return std::exp(-kInterest * kYears) * relu(settlement - strike);
    };
    const auto european = payoff(prices(-1));
    return std::tuple{mean(european), stddev(european) / sqrt(paths), mean(payoff(mean<0>(prices)))};
  });

  bool right = true;
  fmt::print("strike   European         Black-Scholes   Asian\n");
  for (const double strike : {90.0, 100.0, 110.0}) {
    const auto [european, error, asian] = price(strike, 500'000, 7);
    const double exact = black_scholes(strike);
    fmt::print("{:6}   {:6.3f} +- {:.3f}  {:13.3f}  {:6.3f}\n", strike, european.item(), error.item(), exact,
               asian.item());
    right = right && std::abs(european.item() - exact) < 4 * error.item() && asian.item() < exact;
  }
  return right ? 0 : 1;
}
