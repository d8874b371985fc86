// Takes a whistle out of a stereo signal, block by block as an audio callback would: once the program has
// been compiled, a block allocates nothing, takes no lock and cannot throw.

#include <sinter/sinter.h>

#include <cmath>
#include <numbers>

using namespace sinter;

namespace {

constexpr int kRate = 48'000;
constexpr int kBlock = 256;
constexpr int kTaps = 63;

using Stereo = Tensor<float, dyn, 2>;

Tensor<float, dyn> tone(double hertz, i64 frames) {
  return cast<float>(sin(arange<double>(frames) * (2 * std::numbers::pi * hertz / kRate)));
}

/// A sinc under a Hamming window.
Constant<float, kTaps> low_pass(double hertz) {
  const auto angle = (arange<float, kTaps>() - kTaps / 2) * std::numbers::pi;
  const auto ideal = where(angle == 0, 2 * hertz / kRate, sin(angle * (2 * hertz / kRate)) / angle);
  const auto taps = ideal * (0.54 + 0.46 * cos(angle / (kTaps / 2)));
  return constant(taps / sum(taps));
}

/// The amplitude of one frequency, whatever its phase.
float amplitude(const Stereo& signal, double hertz) {
  const auto left = signal(whole, 0);
  const Tensor wave = tone(hertz, left.size() + kRate / 4);
  const auto quarter_period = static_cast<i64>(kRate / hertz / 4);
  return 2 * hypot(mean(left * wave(upto(left.size()))),
                   mean(left * wave(range(quarter_period, quarter_period + left.size()))))
                 .item();
}

}  // namespace

int main() {
  const Stereo input =
      (tone(400, kRate) + 0.5 * tone(6000, kRate))(whole, newaxis) * Tensor<float, 2>{1, 0.8};
  Stereo output(kRate);

  const auto filter = jit([taps = low_pass(2000)](auto& history, auto block) {
    const auto frames = concat<0>(history, block);
    history = frames(from(1 - kTaps));
    return vecdot(sliding_window<0>(frames, known<kTaps>), taps);
  });
  Tensor<float, kTaps - 1, 2> history;
  Context context({.threads = 1});
  const Program program = filter.compile(context, inout(history), input(upto(kBlock)));

  for (int start = 0; start < kRate; start += kBlock) {
    const auto block = range(start, std::min(start + kBlock, kRate));
    const Status status = program.run(context, into(output(block)), inout(history), input(block));
    if (!status.ok()) {
      fmt::print(stderr, "{}\n", status.message());
      return 1;
    }
  }

  const auto gain = [&](double hertz) {
    return 20 * std::log10(amplitude(output, hertz) / amplitude(input, hertz));
  };
  fmt::print("400 Hz: {:.2f} dB, 6000 Hz: {:.1f} dB\n", gain(400), gain(6000));
  return std::abs(gain(400)) < 0.1 && gain(6000) < -50 ? 0 : 1;
}
