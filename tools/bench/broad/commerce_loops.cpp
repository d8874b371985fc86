#include "commerce_loops.h"

namespace loops {

void black_scholes(float* call, float* delta, const float* spot, const float* strike, const float* years,
                   const float* volatility, long n, float rate) {
#pragma omp parallel for simd
  for (long i = 0; i < n; ++i) {
    const float spread = volatility[i] * std::sqrt(years[i]);
    const float d = (std::log(spot[i] / strike[i]) + rate * years[i]) / spread + 0.5f * spread;
    const float first = 0.5f + 0.5f * std::erf(d * 0.70710678f),
                second = 0.5f + 0.5f * std::erf((d - spread) * 0.70710678f);
    delta[i] = first;
    call[i] = spot[i] * first - strike[i] * std::exp(-rate * years[i]) * second;
  }
}

void drawdown(double* worst, const double* prices, long days, long assets) {
  constexpr long kBlock = 256;
#pragma omp parallel for
  for (long first = 0; first < assets; first += kBlock) {
    const long count = std::min(kBlock, assets - first);
    double peak[kBlock] = {}, loss[kBlock] = {};
    for (long t = 0; t < days; ++t) {
      const double* row = prices + t * assets + first;
#pragma omp simd
      for (long a = 0; a < count; ++a) {
        peak[a] = std::max(peak[a], row[a]);
        loss[a] = std::max(loss[a], 1 - row[a] / peak[a]);
      }
    }
    std::copy_n(loss, count, worst + first);
  }
}

void bollinger(float* score, const float* prices, long assets, long days, long window) {
  const long n = days - window + 1;
#pragma omp parallel for
  for (long a = 0; a < assets; ++a) {
    constexpr long kBlock = 512;
    for (long first = 0; first < n; first += kBlock) {
      const long count = std::min(kBlock, n - first);
      const float* x = prices + a * days + first;
      float centre[kBlock] = {}, spread[kBlock] = {};
      for (long k = 0; k < window; ++k) {
#pragma omp simd
        for (long t = 0; t < count; ++t) centre[t] += x[t + k];
      }
#pragma omp simd
      for (long t = 0; t < count; ++t) centre[t] /= window;
      for (long k = 0; k < window; ++k) {
#pragma omp simd
        for (long t = 0; t < count; ++t) spread[t] += (x[t + k] - centre[t]) * (x[t + k] - centre[t]);
      }
#pragma omp simd
      for (long t = 0; t < count; ++t)
        score[a * n + first + t] = (x[t + window - 1] - centre[t]) / std::sqrt(spread[t] / window);
    }
  }
}

void bond_prices(double* price, const double* flows, const double* times, const double* yields, long bonds,
                 long dates) {
#pragma omp parallel for
  for (long b = 0; b < bonds; ++b) {
    double total = 0;
    for (long t = 0; t < dates; ++t) total += flows[b * dates + t] * std::exp(-yields[b] * times[t]);
    price[b] = total;
  }
}

void american_put(float* price, const float* strikes, const float* levels, long options, long steps, float up,
                  float down) {
#pragma omp parallel for
  for (long o = 0; o < options; ++o) {
    float first[2 * steps + 1], second[2 * steps + 1], exercise[2 * steps + 1];
    float *value = first, *next = second;
#pragma omp simd
    for (long j = 0; j < 2 * steps + 1; ++j) value[j] = exercise[j] = std::max(strikes[o] - levels[j], 0.f);
    for (long t = 1; t < steps + 1; ++t) {
#pragma omp simd
      for (long j = t; j < 2 * steps + 1 - t; ++j)
        next[j] =
            std::max(exercise[j], up * value[j + 1] + down * value[j - 1] + (0.999f - up - down) * value[j]);
      std::swap(value, next);
    }
    price[o] = value[steps];
  }
}

void expected_shortfall(float* shortfall, const float* positions, const float* returns, long books,
                        long assets, long scenarios, long tail) {
#pragma omp parallel for
  for (long b = 0; b < books; ++b) {
    float gain[scenarios];
    std::fill_n(gain, scenarios, 0.f);
    long a = 0;
    const float* p = positions + b * assets;
    for (; a + 4 <= assets; a += 4) {
#pragma omp simd
      for (long s = 0; s < scenarios; ++s)
        for (long k = 0; k < 4; ++k) gain[s] += p[a + k] * returns[(a + k) * scenarios + s];
    }
    for (; a < assets; ++a) {
#pragma omp simd
      for (long s = 0; s < scenarios; ++s) gain[s] += p[a] * returns[a * scenarios + s];
    }
    std::partial_sort(gain, gain + tail, gain + scenarios);
    float total = 0;
    for (long s = 0; s < tail; ++s) total += gain[s];
    shortfall[b] = -total / tail;
  }
}

void filtered_revenue(i64* revenue, const i32* date, const u8* discount, const i16* quantity,
                      const i32* cents, long n, i32 first, i32 last) {
  i64 total = 0;
#pragma omp parallel for simd reduction(+ : total)
  for (long i = 0; i < n; ++i) {
    const bool keep =
        (date[i] >= first) & (date[i] < last) & (discount[i] >= 5) & (discount[i] <= 7) & (quantity[i] < 24);
    total += cents[i] * discount[i] * keep;
  }
  *revenue = total;
}

void star_join(double* totals, const i32* customer, const float* amount, const u8* region, const float* rate,
               long n, long regions) {
  std::fill_n(totals, regions, 0.0);
#pragma omp parallel for reduction(+ : totals[ : regions])
  for (long i = 0; i < n; ++i) totals[region[customer[i]]] += amount[i] * rate[customer[i]];
}

void bloom_probe(u8* found, const u32* keys, const u32* words, long n, u32 mask) {
#pragma omp parallel for simd
  for (long i = 0; i < n; ++i) {
    const u32 first = keys[i] * 0x9E3779B1u, step = (keys[i] * 0x85EBCA6Bu) | 1;
    u32 hit = 1;
    for (u32 k = 0; k < 3; ++k) {
      const u32 bit = ((first + k * step) >> 8) & mask;
      hit &= words[i32(bit >> 5)] >> (bit & 31);
    }
    found[i] = hit;
  }
}

void delta_decode(i32* values, const i32* bases, const u16* codes, long pages, long n) {
#pragma omp parallel for
  for (long p = 0; p < pages; ++p) {
    i32 value = bases[p];
    for (long i = p * n; i < (p + 1) * n; ++i) {
      value += (codes[i] >> 1) ^ -(codes[i] & 1);
      values[i] = value;
    }
  }
}

void factorisation_machine(float* score, const i32* ids, const float* table, long n, long fields,
                           long width) {
#pragma omp parallel for
  for (long i = 0; i < n; ++i) {
    float total[width], squares = 0, pairs = 0;
    std::fill_n(total, width, 0.f);
    for (long f = 0; f < fields; ++f) {
      const float* row = table + ids[i * fields + f] * width;
      for (long k = 0; k < width; ++k) {
        total[k] += row[k];
        squares += row[k] * row[k];
      }
    }
    for (long k = 0; k < width; ++k) pairs += total[k] * total[k];
    score[i] = 1 / (1 + std::exp(0.5f * (squares - pairs)));
  }
}

void product_codes(float* distance, const u8* codes, const float* tables, long queries, long n, long parts) {
#pragma omp parallel for
  for (long q = 0; q < queries; ++q) {
    const float* table = tables + q * parts * 256;
    for (long i = 0; i < n; ++i) {
      float total = 0;
      for (long p = 0; p < parts; ++p) total += table[p * 256 + codes[i * parts + p]];
      distance[q * n + i] = total;
    }
  }
}

}  // namespace loops
