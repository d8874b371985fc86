// Programs from radar, communications, acoustics, coding, video and medical imaging.
#include "harness.h"
#include "signals_loops.h"

namespace sinter::broad {
namespace {

// Radar detection against the mean of the cells on both sides. The sums are exact. jit.
void cfar(Trial& trial) {
  const long rows = 257, cells = 2053, train = 12, guard = 3;
  const float factor = 0.0625f;
  const Tensor<float, dyn, dyn> power = floor(uniform<float, dyn, dyn>(1, 0, 1000, rows, cells));
  Tensor<bool, dyn, dyn> hits;
  std::vector<u8> expected(rows * (cells - 2 * (train + guard)));
  const auto detect = jit([](auto power, Index train, Index guard, auto factor) {
    const Index reach = train + guard;
    const Index n = extent<1>(power) - 2 * reach;
    const auto noise = sum<2>(sliding_window<1>(power, train));
    return power(whole, range(reach, reach + n)) >
           factor * (noise(whole, upto(n)) + noise(whole, from(reach + guard + 1)));
  });
  trial.compare(
      {.sinter = [&] { hits = detect(power, train, guard, factor); },
       .loops = [&] { loops::cfar(expected.data(), power.data(), rows, cells, train, guard, factor); },
       .error = [&] { return gap(hits, expected); }});
}

// The power of a matched filter on interleaved complex samples. jit.
void pulse_compression(Trial& trial) {
  const long pulses = 63, samples = 2003, taps = 47;
  const auto echo = uniform<float, dyn, dyn, 2>(1, -1, 1, pulses, samples);
  const auto chirp = uniform<float, dyn, 2>(2, -1, 1, taps);
  Tensor<float, dyn, dyn> power;
  std::vector<float> expected(pulses * (samples - taps + 1));
  const auto compress = jit([](auto echo, auto chirp) {
    const auto re = sliding_window<1>(echo(ellipsis, 0), extent<0>(chirp));
    const auto im = sliding_window<1>(echo(ellipsis, 1), extent<0>(chirp));
    const auto c = chirp(whole, 0);
    const auto s = chirp(whole, 1);
    return square(sum<2>(re * c + im * s)) + square(sum<2>(im * c - re * s));
  });
  trial.compare({.sinter = [&] { power = compress(echo, chirp); },
                 .loops =
                     [&] {
                       loops::pulse_compression(expected.data(), echo.data(), chirp.data(), pulses, samples,
                                                taps);
                     },
                 .error = [&] { return gap(power, expected); },
                 .tolerance = 1e-5});
}

// The phase step between 12-bit complex samples. An expression.
void fm_demodulate(Trial& trial) {
  const long n = 400009;
  auto iq = uniform<i16, dyn, 2>(1, -2047, 2047, n);
  iq |= 1;  // A zero has no phase.
  Tensor<float, dyn> audio;
  std::vector<float> expected(n - 1);
  const auto program = [&] {
    const auto x = cast<float>(iq);
    const auto a = x(upto(-1), 0);
    const auto b = x(upto(-1), 1);
    const auto c = x(from(1), 0);
    const auto d = x(from(1), 1);
    audio = atan2(a * d - b * c, a * c + b * d);
  };
  trial.compare({.sinter = program,
                 .loops = [&] { loops::fm_demodulate(expected.data(), iq.data(), n); },
                 .error = [&] { return gap(audio, expected); },
                 .tolerance = 1e-5});
}

// The nearest point of a constellation. The distances are exact. An expression.
void qam_decide(Trial& trial) {
  const long n = 100003, order = 32;
  const Tensor<float, dyn> re = floor(uniform<float, dyn>(1, -512, 512, n));
  const Tensor<float, dyn> im = floor(uniform<float, dyn>(2, -512, 512, n));
  const Tensor<float, dyn, dyn> points = floor(uniform<float, dyn, dyn>(3, -512, 512, order, 2));
  Tensor<u8, dyn> symbols;
  std::vector<u8> expected(n);
  trial.compare(
      {.sinter =
           [&] {
             symbols = cast<u8>(argmin<1>(square(re(whole, newaxis) - points(whole, 0)) +
                                          square(im(whole, newaxis) - points(whole, 1))));
           },
       .loops = [&] { loops::qam_decide(expected.data(), re.data(), im.data(), points.data(), n, order); },
       .error = [&] { return gap(symbols, expected); }});
}

// The energy of each beam of a microphone array. jit.
void delay_and_sum(Trial& trial) {
  const long beams = 181, microphones = 19, n = 2401, lag = 97;
  const auto sound = uniform<float, dyn, dyn>(1, -1, 1, microphones, n + lag);
  const auto delays = uniform<i32, dyn, dyn>(2, 0, lag, beams, microphones);
  Tensor<float, dyn> energy;
  std::vector<float> expected(beams);
  const auto steer = jit([](auto sound, auto delays, Index n) {
    const auto times = delays(ellipsis, newaxis) + cast<i32>(arange(n));
    return mean<1>(square(sum<1>(take_along_axis<2>(sound(newaxis), times))));
  });
  trial.compare({.sinter = [&] { energy = steer(sound, delays, n); },
                 .loops =
                     [&] {
                       loops::delay_and_sum(expected.data(), sound.data(), delays.data(), beams, microphones,
                                            n + lag, n);
                     },
                 .error = [&] { return gap(energy, expected); },
                 .tolerance = 2e-5});
}

// Six interleaved channels to clipped stereo. The gains are exact. An expression.
void downmix(Trial& trial) {
  const long frames = 240007, channels = 6;
  const auto tracks = uniform<i16, dyn, dyn>(1, -30000, 30000, frames, channels);
  const Tensor<float, dyn, 2> gains = {{1, 0}, {0, 1}, {0.75, 0.75}, {0.25, 0.25}, {0.625, 0}, {0, 0.625}};
  Tensor<i16, dyn, 2> stereo;
  std::vector<i16> expected(2 * frames);
  trial.compare(
      {.sinter = [&] { stereo = cast<i16>(matmul(cast<float>(tracks), gains)); },
       .loops = [&] { loops::downmix(expected.data(), tracks.data(), gains.data(), frames, channels); },
       .error = [&] { return gap(stereo, expected); }});
}

// The 27 rounds of the Speck block cipher. jit.
void speck(Trial& trial) {
  const long n = 200003;
  const auto high = random_bits<u32, dyn>(1, n);
  const auto low = random_bits<u32, dyn>(2, n);
  const auto keys = random_bits<u32, dyn>(3, 27);
  Tensor<u32, dyn> left, right;
  std::vector<u32> expected_left(n), expected_right(n);
  const auto encrypt = jit([](auto x, auto y, auto keys) {
    for (long r = 0; r < 27; ++r) {
      x = (((x >> 8) | (x << 24)) + y) ^ keys(r);
      y = ((y << 3) | (y >> 29)) ^ x;
    }
    return std::tuple{x, y};
  });
  trial.compare({.sinter = [&] { std::tie(left, right) = encrypt(high, low, keys); },
                 .loops =
                     [&] {
                       loops::speck(expected_left.data(), expected_right.data(), high.data(), low.data(),
                                    keys.data(), n);
                     },
                 .error = [&] { return std::max(gap(left, expected_left), gap(right, expected_right)); }});
}

// The two syndromes of RAID 6, by Horner's rule in GF(256). Expressions in a loop.
void raid_parity(Trial& trial) {
  const long count = 9, n = 1000003;
  const auto disks = random_bits<u8, dyn, dyn>(1, count, n);
  Tensor<u8, dyn> p, q;
  std::vector<u8> expected_p(n), expected_q(n);
  const auto program = [&] {
    p = disks(0);
    q = disks(0);
    for (long d = 1; d < count; ++d) {
      p ^= disks(d);
      q = (q << 1) ^ ((q >> 7) * 0x1D) ^ disks(d);
    }
  };
  trial.compare(
      {.sinter = program,
       .loops = [&] { loops::raid_parity(expected_p.data(), expected_q.data(), disks.data(), count, n); },
       .error = [&] { return std::max(gap(p, expected_p), gap(q, expected_q)); }});
}

// A planar 4:2:0 frame to interleaved RGB, in fixed point. An expression.
void yuv_to_rgb(Trial& trial) {
  const long h = 718, w = 1278;
  const auto luma = uniform<u8, dyn, dyn>(1, 16, 236, h, w);
  const auto blue = uniform<u8, dyn, dyn>(2, 16, 241, h / 2, w / 2);
  const auto red = uniform<u8, dyn, dyn>(3, 16, 241, h / 2, w / 2);
  Tensor<u8, dyn, dyn, 3> rgb;
  std::vector<u8> expected(h * w * 3);
  const auto program = [&] {
    const auto c = 298 * (cast<i32>(luma) - 16) + 128;
    const auto d = repeat<0>(repeat<1>(cast<i32>(blue) - 128, 2), 2);
    const auto e = repeat<0>(repeat<1>(cast<i32>(red) - 128, 2), 2);
    rgb = cast<u8>(clip(stack<2>(c + 409 * e, c - 100 * d - 208 * e, c + 516 * d) >> 8, 0, 255));
  };
  trial.compare(
      {.sinter = program,
       .loops = [&] { loops::yuv_to_rgb(expected.data(), luma.data(), blue.data(), red.data(), h, w); },
       .error = [&] { return gap(rgb, expected); }});
}

// A separable transform of each 8x8 block of a frame. jit.
void block_dct(Trial& trial) {
  const long rows = 89, columns = 161;
  const auto frame = uniform<u8, dyn, dyn>(1, 0, 256, 8 * rows, 8 * columns);
  Tensor<float, 8, 8> basis;
  for (long u = 0; u < 8; ++u) {
    for (long k = 0; k < 8; ++k)
      basis.at(u, k) = std::sqrt(u ? 0.25 : 0.125) * std::cos((2 * k + 1) * u * M_PI / 16);
  }
  Tensor<float, dyn, dyn, 8, 8> coefficients;
  std::vector<float> expected(frame.size());
  const auto transform = jit([](auto frame, auto basis) {
    const auto blocks = permute_dims<0, 2, 1, 3>(
        reshape<dyn, 8, dyn, 8>(cast<float>(frame) - 128, extent<0>(frame) / 8, extent<1>(frame) / 8));
    return matmul(matmul(basis, blocks), matrix_transpose(basis));
  });
  trial.compare(
      {.sinter = [&] { coefficients = transform(frame, basis); },
       .loops = [&] { loops::block_dct(expected.data(), frame.data(), basis.data(), rows, columns); },
       .error = [&] { return gap(coefficients, expected); },
       .tolerance = 1e-5});
}

// A CT slice from parallel beams, with linear interpolation. jit.
void back_projection(Trial& trial) {
  const long n = 151, angles = 91, bins = 221;
  const auto sinogram = uniform<float, dyn, dyn>(1, 0, 1, angles, bins);
  const auto theta = cast<float>(arange(angles)) * (M_PI / angles);
  const Tensor<float, dyn> cosines = cos(theta), sines = sin(theta), grid = cast<float>(arange(n) - n / 2);
  Tensor<float, dyn, dyn> image;
  std::vector<float> expected(n * n);
  const auto project = jit([](auto sinogram, auto cosines, auto sines, auto grid, auto centre) {
    const auto t = grid(whole, newaxis) * sines(whole, newaxis, newaxis) + centre +
                   grid * cosines(whole, newaxis, newaxis);
    const auto k = cast<i32>(t);
    const auto low = take_along_axis<2>(sinogram(whole, newaxis), k);
    const auto high = take_along_axis<2>(sinogram(whole, newaxis), k + 1);
    return sum<0>(low + (t - cast<float>(k)) * (high - low));
  });
  trial.compare({.sinter = [&] { image = project(sinogram, cosines, sines, grid, bins / 2.0); },
                 .loops =
                     [&] {
                       loops::back_projection(expected.data(), sinogram.data(), cosines.data(), sines.data(),
                                              grid.data(), n, angles, bins);
                     },
                 .error = [&] { return gap(image, expected); },
                 .tolerance = 2e-5});
}

// The brightest voxel along each ray, through a display window. An expression.
void ct_projection(Trial& trial) {
  const long slices = 61, h = 253, w = 307;
  const float low = 1000, scale = 0.25f;
  const auto volume = uniform<i16, dyn, dyn, dyn>(1, -1000, 2100, slices, h, w);
  Tensor<u8, dyn, dyn> image;
  std::vector<u8> expected(h * w);
  trial.compare(
      {.sinter = [&] { image = cast<u8>((cast<float>(max<0>(volume)) - low) * scale); },
       .loops = [&] { loops::ct_projection(expected.data(), volume.data(), slices, h, w, low, scale); },
       .error = [&] { return gap(image, expected); }});
}

}  // namespace

Batch signals_batch() {
  return {"signals",
          {{"cfar", cfar},
           {"pulse_compression", pulse_compression},
           {"fm_demodulate", fm_demodulate},
           {"qam_decide", qam_decide},
           {"delay_and_sum", delay_and_sum},
           {"downmix", downmix},
           {"speck", speck},
           {"raid_parity", raid_parity},
           {"yuv_to_rgb", yuv_to_rgb},
           {"block_dct", block_dct},
           {"back_projection", back_projection},
           {"ct_projection", ct_projection}}};
}

}  // namespace sinter::broad
