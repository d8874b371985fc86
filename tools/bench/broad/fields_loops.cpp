#include "fields_loops.h"

namespace loops {

void demosaic(u8* rgb, const u8* raw, long h, long w) {  // raw has a border of one pixel.
  std::vector<u8> parity(w);
  for (long j = 0; j < w; ++j) parity[j] = j & 1;
  const u8* odd = parity.data();
#pragma omp parallel for
  for (long i = 0; i < h; ++i) {
    const u8 *a = raw + i * (w + 2), *b = a + w + 2, *c = b + w + 2;
    u8* out = rgb + i * w * 3;
    const auto row = [=](auto odd_row) {
#pragma omp simd
      for (long j = 0; j < w; ++j) {
        const u16 across = b[j] + b[j + 2], down = a[j + 1] + c[j + 1],
                  corners = a[j] + a[j + 2] + c[j] + c[j + 2];
        const u8 own = b[j + 1], level = u16(across + 1) >> 1, upright = u16(down + 1) >> 1;
        const u8 plus = u16(across + down + 2) >> 2, slant = u16(corners + 2) >> 2;
        const bool o = odd[j];
        if constexpr (odd_row)
          out[3 * j] = o ? slant : upright, out[3 * j + 1] = o ? plus : own, out[3 * j + 2] = o ? own : level;
        else
          out[3 * j] = o ? level : own, out[3 * j + 1] = o ? own : plus, out[3 * j + 2] = o ? upright : slant;
      }
    };
    i & 1 ? row(std::true_type()) : row(std::false_type());
  }
}

void unsharp(u8* result, const u8* image, long h, long w, float amount) {
  const long n = w * 3;
#pragma omp parallel for
  for (long i = 0; i < h; ++i) {
    const u8 *a = image + std::max(i - 1, 0L) * n, *b = image + i * n,
             *c = image + std::min(i + 1, h - 1) * n;
    u8* out = result + i * n;
    float v[n + 6];
#pragma omp simd
    for (long j = 0; j < n; ++j) v[j + 3] = a[j] + 2 * b[j] + c[j];
    for (long k = 0; k < 3; ++k) v[k] = v[k + 3], v[n + 3 + k] = v[n + k];
#pragma omp simd
    for (long j = 0; j < n; ++j) {
      const float x = b[j], y = x + amount * (x - (v[j] + 2 * v[j + 3] + v[j + 6]) / 16) + 0.5f;
      out[j] = int(std::fmin(std::fmax(y, 0.f), 255.f));
    }
  }
}

void alpha_blend(u8* result, const u8* front, const u8* back, long h, long w) {
#pragma omp parallel for
  for (long i = 0; i < h; ++i) {
    const u8 *f = front + i * w * 4, *b = back + i * w * 4;
    u8* out = result + i * w * 4;
    u8 rest[4 * w];
    for (long j = 0; j < w; ++j)
      for (long c = 0; c < 4; ++c) rest[4 * j + c] = 255 - f[4 * j + 3];
#pragma omp simd
    for (long j = 0; j < 4 * w; ++j) {
      const u16 t = b[j] * rest[j] + 128;
      out[j] = f[j] + (u16(t + (t >> 8)) >> 8);
    }  // Exactly (x + 127) / 255.
  }
}

void stereo_sad(u8* disparity, const u8* left, const u8* right, long h, long w, long shifts) {
  const long n = w - shifts + 1, m = n - 4;
#pragma omp parallel for
  for (long i = 0; i < h - 4; ++i) {
    u16 column[n], best[m], which[m];
    for (long j = 0; j < m; ++j) best[j] = 65535, which[j] = 0;
    for (long d = 0; d < shifts; ++d) {
      const u8 *l = left + i * w + d, *r = right + i * w;
#pragma omp simd
      for (long j = 0; j < n; ++j) {
        u16 s = 0;
        for (long k = 0; k < 5; ++k) {
          const u8 a = l[k * w + j], b = r[k * w + j];
          s += u8((a > b ? a : b) - (a < b ? a : b));
        }
        column[j] = s;
      }
#pragma omp simd
      for (long j = 0; j < m; ++j) {
        const u16 s = column[j] + column[j + 1] + column[j + 2] + column[j + 3] + column[j + 4],
                  old = best[j], was = which[j];
        which[j] = s < old ? u16(d) : was, best[j] = s < old ? s : old;
      }
    }
#pragma omp simd
    for (long j = 0; j < m; ++j) disparity[i * m + j] = which[j];
  }
}

void life(u8* next, const u8* board, long h, long w) {
#pragma omp parallel for
  for (long i = 0; i < h; ++i) {
    const u8 *a = board + (i ? i - 1 : h - 1) * w, *b = board + i * w,
             *c = board + (i + 1 < h ? i + 1 : 0) * w;
    u8* out = next + i * w;
    const auto cell = [=](long l, long j, long r) {
      const u8 n = a[l] + a[j] + a[r] + b[l] + b[r] + c[l] + c[j] + c[r];
      return u8((n == 3) | ((n == 2) & (b[j] == 1)));
    };
    out[0] = cell(w - 1, 0, 1);
#pragma omp simd
    for (long j = 1; j < w - 1; ++j) out[j] = cell(j - 1, j, j + 1);
    out[w - 1] = cell(w - 2, w - 1, 0);
  }
}

void quaternion_rotate(float* out, const float* q, const float* v, long n) {
#pragma omp parallel for simd
  for (long i = 0; i < n; ++i) {
    const float w = q[4 * i], a = q[4 * i + 1], b = q[4 * i + 2], c = q[4 * i + 3], x = v[3 * i],
                y = v[3 * i + 1], z = v[3 * i + 2];
    const float r = 2 * (b * z - c * y), s = 2 * (c * x - a * z), t = 2 * (a * y - b * x);
    out[3 * i] = x + w * r + b * t - c * s, out[3 * i + 1] = y + w * s + c * r - a * t,
            out[3 * i + 2] = z + w * t + a * s - b * r;
  }
}

void nearest_neighbours(float* distances, i64* ids, const float* queries, const float* points, long n, long m,
                        long k) {
  std::vector<float> columns(3 * m);
  float *x = columns.data(), *y = x + m, *z = y + m;
#pragma omp simd
  for (long j = 0; j < m; ++j) x[j] = points[3 * j], y[j] = points[3 * j + 1], z[j] = points[3 * j + 2];
#pragma omp parallel for
  for (long i = 0; i < n; ++i) {
    const float a = queries[3 * i], b = queries[3 * i + 1], c = queries[3 * i + 2];
    float d[m], *best = distances + i * k, worst = 1e30f;
    i64* id = ids + i * k;
#pragma omp simd
    for (long j = 0; j < m; ++j)
      d[j] = (a - x[j]) * (a - x[j]) + (b - y[j]) * (b - y[j]) + (c - z[j]) * (c - z[j]);
    std::fill_n(best, k, worst);
    for (long j = 0; j < m; ++j)
      if (d[j] < worst) [[unlikely]] {
        long at = k - 1;
        for (; at > 0 && best[at - 1] > d[j]; --at) best[at] = best[at - 1], id[at] = id[at - 1];
        best[at] = d[j], id[at] = j, worst = best[k - 1];
      }
  }
}

void logistic_gradient(float* gradient, const float* x, const float* y, const float* w, long n, long m,
                       float decay) {
  constexpr long kBlock = 64;
  std::fill_n(gradient, m, 0.f);
#pragma omp parallel for reduction(+ : gradient[ : m])
  for (long first = 0; first < n; first += kBlock) {
    const long count = std::min(kBlock, n - first);
    const float* rows = x + first * m;
    float r[kBlock];
    for (long i = 0; i < count; ++i) {
      float s = 0;
      for (long j = 0; j < m; ++j) s += rows[i * m + j] * w[j];
      r[i] = s;
    }
#pragma omp simd
    for (long i = 0; i < count; ++i) r[i] = 1 / (1 + std::exp(-r[i])) - y[first + i];
    for (long i = 0; i < count; ++i)
#pragma omp simd
      for (long j = 0; j < m; ++j) gradient[j] += r[i] * rows[i * m + j];
  }
  for (long j = 0; j < m; ++j) gradient[j] = gradient[j] / n + decay * w[j];
}

void group_by(double* sums, i64* counts, const i32* keys, const double* values, long n, long groups) {
  std::fill_n(sums, groups * 4, 0.0), std::fill_n(counts, groups, 0);
#pragma omp parallel for reduction(+ : sums[ : groups * 4], counts[ : groups])
  for (long i = 0; i < n; ++i) {
    double* row = sums + 4 * keys[i];
    ++counts[keys[i]];
#pragma omp simd
    for (long c = 0; c < 4; ++c) row[c] += values[4 * i + c];
  }
}

void hamming(i32* result, const u64* queries, const u64* codes, long n, long m) {
  std::vector<u64> columns(4 * m);
  u64* t = columns.data();
#pragma omp simd
  for (long j = 0; j < m; ++j)
    for (long k = 0; k < 4; ++k) t[k * m + j] = codes[4 * j + k];
#pragma omp parallel for
  for (long i = 0; i < n; ++i) {
    const u64 a = queries[4 * i], b = queries[4 * i + 1], c = queries[4 * i + 2], d = queries[4 * i + 3];
    i32* out = result + i * m;
    const auto ones = [](u64 x) { return u64(__builtin_popcountll(x)); };
#pragma omp simd
    for (long j = 0; j < m; ++j)
      out[j] = ones(a ^ t[j]) + ones(b ^ t[m + j]) + ones(c ^ t[2 * m + j]) + ones(d ^ t[3 * m + j]);
  }
}

void hash_mix(u32* out, const u32* first, const u32* second, long n, u32 seed) {
#pragma omp parallel for simd
  for (long i = 0; i < n; ++i) {
    u32 h = (first[i] ^ seed) * kOdd[0];
    h = (h << 13 | h >> 19) + second[i];
    h = (h ^ h >> 16) * kOdd[1];
    h = (h ^ h >> 13) * kOdd[2];
    out[i] = h ^ h >> 16;
  }
}

void group_norm(float* result, const float* input, const float* gain, const float* bias, long batch,
                long channels, long pixels, long groups) {
  const long each = channels / groups, n = each * pixels;
#pragma omp parallel for
  for (long g = 0; g < batch * groups; ++g) {
    const float* x = input + g * n;
    float* out = result + g * n;
    float centre = 0, spread = 0;
    for (long i = 0; i < n; ++i) centre += x[i];
    centre /= n;
    for (long i = 0; i < n; ++i) spread += (x[i] - centre) * (x[i] - centre);
    const float inverse = 1 / std::sqrt(spread / n + 1e-5f);
    for (long k = 0; k < each; ++k) {
      const long c = g % groups * each + k;
      const float scale = inverse * gain[c], shift = bias[c];
#pragma omp simd
      for (long i = k * pixels; i < (k + 1) * pixels; ++i) out[i] = (x[i] - centre) * scale + shift;
    }
  }
}
}  // namespace loops
