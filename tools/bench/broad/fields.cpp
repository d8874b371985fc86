// Programs from imaging, geometry, statistics and search.
#include "fields_loops.h"
#include "harness.h"

namespace sinter::broad {
namespace {

// Bilinear, from an RGGB mosaic to HWC. jit.
void demosaic(Trial& trial) {
  const long h = 723, w = 1285;
  const auto raw = uniform<u8, dyn, dyn>(1, 0, 256, h + 2, w + 2);
  Tensor<u8, dyn, dyn, 3> rgb;
  std::vector<u8> expected(h * w * 3);
  const auto develop = jit([](auto raw) {
    const auto p = cast<u16>(raw);
    const auto own = p(inner, inner);
    const auto across = p(inner, before) + p(inner, after);
    const auto down = p(before, inner) + p(after, inner);
    const auto level = (across + 1) >> 1;
    const auto upright = (down + 1) >> 1;
    const auto plus = (across + down + 2) >> 2;
    const auto slant = (p(before, before) + p(before, after) + p(after, before) + p(after, after) + 2) >> 2;
    const auto odd_row = (arange(extent<0>(own)) % 2 == 1)(whole, newaxis);
    const auto odd_column = arange(extent<1>(own)) % 2 == 1;
    const auto red = where(odd_row, where(odd_column, slant, upright), where(odd_column, level, own));
    const auto green = where(odd_row == odd_column, plus, own);
    const auto blue = where(odd_row, where(odd_column, own, level), where(odd_column, upright, slant));
    return cast<u8>(stack<2>(red, green, blue));
  });
  trial.compare({.sinter = [&] { rgb = develop(raw); },
                 .loops = [&] { loops::demosaic(expected.data(), raw.data(), h, w); },
                 .error = [&] { return gap(rgb, expected); }});
}

// HWC with dynamic channels. Every step is exact in f32. An expression.
void unsharp(Trial& trial) {
  const long h = 601, w = 803;
  const float amount = 1.5f;
  const auto image = uniform<u8, dyn, dyn, dyn>(1, 0, 256, h, w, 3);
  Tensor<u8, dyn, dyn, dyn> out;
  std::vector<u8> expected(h * w * 3);
  const auto program = [&] {
    const auto x = cast<float>(image);
    const auto p = pad<0, 1>(x, 1, 1, PadMode::edge);
    const auto v = p(before) + 2 * p(inner) + p(after);
    const auto blurred = (v(whole, before) + 2 * v(whole, inner) + v(whole, after)) / 16;
    out = cast<u8>(clip(x + amount * (x - blurred) + 0.5, 0, 255));
  };
  trial.compare({.sinter = program,
                 .loops = [&] { loops::unsharp(expected.data(), image.data(), h, w, amount); },
                 .error = [&] { return gap(out, expected); }});
}

// One premultiplied RGBA image over another, with static channels. An expression.
void alpha_blend(Trial& trial) {
  const long h = 719, w = 1021;
  auto front = uniform<u8, dyn, dyn, 4>(1, 0, 256, h, w);
  const auto back = uniform<u8, dyn, dyn, 4>(2, 0, 256, h, w);
  for (u8* pixel = front.data(); pixel < front.data() + h * w * 4; pixel += 4) {
    for (long c = 0; c < 3; ++c) pixel[c] = pixel[c] * pixel[3] / 255;
  }
  Tensor<u8, dyn, dyn, 4> out;
  std::vector<u8> expected(h * w * 4);
  const auto program = [&] {
    const auto rest = 255 - cast<u16>(front(ellipsis, 3, newaxis));
    out = front + cast<u8>((cast<u16>(back) * rest + 127) / 255);
  };
  trial.compare({.sinter = program,
                 .loops = [&] { loops::alpha_blend(expected.data(), front.data(), back.data(), h, w); },
                 .error = [&] { return gap(out, expected); }});
}

// The shift with the least sum of absolute differences over a 5x5 block. jit.
void stereo_sad(Trial& trial) {
  const long h = 187, w = 451, shifts = 23;
  const auto left = uniform<u8, dyn, dyn>(1, 0, 256, h, w);
  const auto right = uniform<u8, dyn, dyn>(2, 0, 256, h, w);
  Tensor<u8, dyn, dyn> disparity;
  std::vector<u8> expected((h - 4) * (w - shifts - 3));
  const auto match = jit([](auto left, auto right, Index shifts) {
    const auto moved = cast<i16>(sliding_window<1>(left, shifts));  // [row, column, shift]
    const auto cost = abs(moved - cast<i16>(right(whole, upto(extent<1>(moved)), newaxis)));
    const auto columns = sum<-1>(sliding_window<0>(cost, known<5>));
    return cast<u8>(argmin<2>(sum<-1>(sliding_window<1>(columns, known<5>))));
  });
  trial.compare(
      {.sinter = [&] { disparity = match(left, right, shifts); },
       .loops = [&] { loops::stereo_sad(expected.data(), left.data(), right.data(), h, w, shifts); },
       .error = [&] { return gap(disparity, expected); }});
}

// Four generations on a torus. An expression.
void life(Trial& trial) {
  const long h = 1013, w = 1229, generations = 4;
  const auto start = uniform<u8, dyn, dyn>(1, 0, 1.6, h, w);
  Tensor<u8, dyn, dyn> board(h, w);
  std::vector<u8> expected(h * w), next(h * w);
  const auto program = [&] {
    for (long g = 0; g < generations; ++g) {
      const auto rows = roll<0>(board, 1) + board + roll<0>(board, -1);
      const auto n = roll<1>(rows, 1) + rows + roll<1>(rows, -1) - board;
      board = cast<u8>(n == 3 || (n == 2 && board == 1));
    }
  };
  const auto by_hand = [&] {
    for (long g = 0; g < generations; ++g) {
      loops::life(next.data(), expected.data(), h, w);
      expected.swap(next);
    }
  };
  trial.compare({.sinter = program,
                 .loops = by_hand,
                 .error = [&] { return gap(board, expected); },
                 .reset_sinter = [&] { std::copy_n(start.data(), h * w, board.data()); },
                 .reset_loops = [&] { std::copy_n(start.data(), h * w, expected.data()); }});
}

auto cross_rows(const auto& a, const auto& b) {
  const auto part = [&](int i, int j) { return a(whole, i) * b(whole, j) - a(whole, j) * b(whole, i); };
  return stack<1>(part(1, 2), part(2, 0), part(0, 1));
}

// Each point by its own unit quaternion, with a dynamic 3 and 4. An expression.
void quaternion_rotate(Trial& trial) {
  const long n = 230003;
  auto rotations = uniform<float, dyn, dyn>(1, -1, 1, n, 4);
  const auto points = uniform<float, dyn, dyn>(2, -1, 1, n, 3);
  rotations /= sqrt(sum<1>(square(rotations), keepdims));
  Tensor<float, dyn, dyn> out;
  std::vector<float> expected(n * 3);
  const auto program = [&] {
    const auto axis = rotations(whole, from(1));
    const auto t = 2 * cross_rows(axis, points);
    out = points + rotations(whole, 0, newaxis) * t + cross_rows(axis, t);
  };
  trial.compare(
      {.sinter = program,
       .loops = [&] { loops::quaternion_rotate(expected.data(), rotations.data(), points.data(), n); },
       .error = [&] { return gap(out, expected); },
       .tolerance = 1e-5});
}

// The seven nearest points in space, with a dynamic 3. jit.
void nearest_neighbours(Trial& trial) {
  const long n = 307, m = 4099, k = 7;
  const auto queries = uniform<float, dyn, dyn>(1, 0, 1, n, 3);
  const auto points = uniform<float, dyn, dyn>(2, 0, 1, m, 3);
  Tensor<float, dyn, dyn> distances;
  Tensor<i64, dyn, dyn> ids;
  std::vector<float> expected(n * k);
  std::vector<i64> expected_ids(n * k);
  const auto search = jit([](auto queries, auto points, Index k) {
    const auto best = top_k<1>(sum<2>(square(queries(whole, newaxis) - points)), k, ascending);
    return std::tuple{best.values, best.indices};
  });
  trial.compare({.sinter = [&] { std::tie(distances, ids) = search(queries, points, k); },
                 .loops =
                     [&] {
                       loops::nearest_neighbours(expected.data(), expected_ids.data(), queries.data(),
                                                 points.data(), n, m, k);
                     },
                 .error = [&] { return std::max(gap(distances, expected), gap(ids, expected_ids)); },
                 .tolerance = 1e-5});
}

// The gradient of the mean loss, with weight decay. jit.
void logistic_gradient(Trial& trial) {
  const long n = 15013, m = 123;
  const float decay = 0.01f;
  const auto x = uniform<float, dyn, dyn>(1, -1, 1, n, m);
  const auto w = uniform<float, dyn>(2, -0.3, 0.3, m);
  const Tensor<float, dyn> y = floor(uniform<float, dyn>(3, 0, 2, n));
  Tensor<float, dyn> gradient;
  std::vector<float> expected(m);
  const auto slope = jit([](auto x, auto y, auto w, auto decay) {
    return matmul(sigmoid(matmul(x, w)) - y, x) / extent<0>(x) + decay * w;
  });
  trial.compare(
      {.sinter = [&] { gradient = slope(x, y, w, decay); },
       .loops = [&] { loops::logistic_gradient(expected.data(), x.data(), y.data(), w.data(), n, m, decay); },
       .error = [&] { return gap(gradient, expected); },
       .tolerance = 5e-5});
}

// Sums of four dynamic columns, and counts, for seven keys. Expressions.
void group_by(Trial& trial) {
  const long n = 250007, groups = 7;
  const auto keys = uniform<i32, dyn>(1, 0, groups, n);
  const auto values = uniform<double, dyn, dyn>(2, 0, 100, n, 4);
  Tensor<double, dyn, dyn> sums;
  Tensor<i64, dyn> counts;
  std::vector<double> expected(groups * 4);
  std::vector<i64> expected_counts(groups);
  const auto program = [&] {
    sums = index_add<0>(zeros<double, dyn, dyn>(groups, extent<1>(values)), keys, values);
    counts = index_add<0>(zeros<i64, dyn>(groups), keys, 1);
  };
  trial.compare({.sinter = program,
                 .loops =
                     [&] {
                       loops::group_by(expected.data(), expected_counts.data(), keys.data(), values.data(), n,
                                       groups);
                     },
                 .error = [&] { return std::max(gap(sums, expected), gap(counts, expected_counts)); },
                 .tolerance = 1e-10});
}

// Every pair of 256-bit codes, as four dynamic u64. It counts bits by adding up fields. jit.
void hamming(Trial& trial) {
  const long n = 211, m = 3001;
  const auto queries = random_bits<u64, dyn, dyn>(1, n, 4);
  const auto codes = random_bits<u64, dyn, dyn>(2, m, 4);
  Tensor<i32, dyn, dyn> out;
  std::vector<i32> expected(n * m);
  const auto distances = jit([](auto queries, auto codes) {
    constexpr u64 kAll = ~u64(0);
    auto x = queries(whole, newaxis) ^ codes;
    x = x - ((x >> 1) & (kAll / 3));
    x = (x & (kAll / 5)) + ((x >> 2) & (kAll / 5));
    x = (x + (x >> 4)) & (kAll / 17);
    return cast<i32>(sum<2>((x * (kAll / 255)) >> 56));
  });
  trial.compare({.sinter = [&] { out = distances(queries, codes); },
                 .loops = [&] { loops::hamming(expected.data(), queries.data(), codes.data(), n, m); },
                 .error = [&] { return gap(out, expected); }});
}

// A 32-bit hash of two key columns. An expression.
void hash_mix(Trial& trial) {
  using loops::kOdd;
  const long n = 1100009;
  const u32 seed = 12345;
  const auto first = random_bits<u32, dyn>(1, n);
  const auto second = random_bits<u32, dyn>(2, n);
  Tensor<u32, dyn> out;
  std::vector<u32> expected(n);
  const auto program = [&] {
    const auto a = (first ^ seed) * kOdd[0];
    const auto b = ((a << 13) | (a >> 19)) + second;
    const auto c = (b ^ (b >> 16)) * kOdd[1];
    const auto d = (c ^ (c >> 13)) * kOdd[2];
    out = d ^ (d >> 16);
  };
  trial.compare({.sinter = program,
                 .loops = [&] { loops::hash_mix(expected.data(), first.data(), second.data(), n, seed); },
                 .error = [&] { return gap(out, expected); }});
}

// NCHW, with a gain and a bias for each channel. jit.
void group_norm(Trial& trial) {
  const long batch = 3, channels = 120, h = 45, w = 53, groups = 24;
  const auto x = uniform<float, dyn, dyn, dyn, dyn>(1, -1, 3, batch, channels, h, w);
  const auto gain = uniform<float, dyn>(2, 0.5, 1.5, channels);
  const auto bias = uniform<float, dyn>(3, -1, 1, channels);
  Tensor<float, dyn, dyn, dyn, dyn> out;
  std::vector<float> expected(x.size());
  const auto normalise = jit([](auto x, auto gain, auto bias, Index groups) {
    const auto grouped = layer_norm(reshape<dyn, dyn, dyn>(x, extent<0>(x), groups, -1));
    const auto y =
        reshape<dyn, dyn, dyn, dyn>(grouped, extent<0>(x), extent<1>(x), extent<2>(x), extent<3>(x));
    return y * gain(whole, newaxis, newaxis) + bias(whole, newaxis, newaxis);
  });
  trial.compare({.sinter = [&] { out = normalise(x, gain, bias, groups); },
                 .loops =
                     [&] {
                       loops::group_norm(expected.data(), x.data(), gain.data(), bias.data(), batch, channels,
                                         h * w, groups);
                     },
                 .error = [&] { return gap(out, expected); },
                 .tolerance = 1e-5});
}

}  // namespace

Batch fields_batch() {
  return {"fields",
          {{"demosaic", demosaic},
           {"unsharp", unsharp},
           {"alpha_blend", alpha_blend},
           {"stereo_sad", stereo_sad},
           {"life", life},
           {"quaternion_rotate", quaternion_rotate},
           {"nearest_neighbours", nearest_neighbours},
           {"logistic_gradient", logistic_gradient},
           {"group_by", group_by},
           {"hamming", hamming},
           {"hash_mix", hash_mix},
           {"group_norm", group_norm}}};
}

}  // namespace sinter::broad
