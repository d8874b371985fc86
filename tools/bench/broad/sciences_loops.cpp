#include "sciences_loops.h"

namespace loops {

void motif_scan(float* best, const u8* bases, const float* weights, long reads, long length, long width) {
  const long n = length - width + 1;
#pragma omp parallel for
  for (long r = 0; r < reads; ++r) {
    float score[n], top = -1e30f;
    std::fill_n(score, n, 0.f);
    for (long k = 0; k < width; ++k) {
      const u8* x = bases + r * length + k;
      const float a = weights[4 * k], c = weights[4 * k + 1], g = weights[4 * k + 2], t = weights[4 * k + 3];
#pragma omp simd
      for (long j = 0; j < n; ++j) {
        const i32 base = x[j];
        const float low = base & 1 ? c : a, high = base & 1 ? t : g;
        score[j] += base & 2 ? high : low;
      }
    }
    for (long j = 0; j < n; ++j) top = std::max(top, score[j]);
    best[r] = top;
  }
}

void kmer_counts(i32* counts, const u8* bases, long n) {
  constexpr long kBlock = 2048;
  std::fill_n(counts, 4096, 0);
#pragma omp parallel for reduction(+ : counts[ : 4096])
  for (long first = 0; first < n - 5; first += kBlock) {
    const long size = std::min(kBlock, n - 5 - first);
    u16 codes[kBlock];
#pragma omp simd
    for (long i = 0; i < size; ++i) {
      u16 code = 0;
      for (long k = 0; k < 6; ++k) code = code << 2 | bases[first + i + k];
      codes[i] = code;
    }
    for (long i = 0; i < size; ++i) ++counts[codes[i]];
  }
}

void allele_frequency(float* frequency, const i8* calls, long variants, long people) {
#pragma omp parallel for
  for (long v = 0; v < variants; ++v) {
    i32 total = 0, called = 0;
    for (long p = 0; p < people; ++p) {
      const i8 x = calls[v * people + p];
      total += x > 0 ? x : i8(0);
      called += x >= 0;
    }
    frequency[v] = float(total) / float(2 * called);
  }
}

void dew_point(float* dew, const float* celsius, const float* humidity, long n) {
#pragma omp parallel for simd
  for (long i = 0; i < n; ++i) {
    const float g = std::log(humidity[i]) + 17.625f * celsius[i] / (243.04f + celsius[i]);
    dew[i] = 243.04f * g / (17.625f - g);
  }
}

void upwind(double* next, const double* q, const double* u, const double* v, long levels, long h, long w,
            double step) {
#pragma omp parallel for
  for (long row = 0; row < levels * (h - 2); ++row) {
    const long at = (row / (h - 2) * h + row % (h - 2) + 1) * w + 1;
    double* out = next + row * (w - 2);
#pragma omp simd
    for (long j = 0; j < w - 2; ++j) {
      const long i = at + j;
      const double x = q[i], west = x - q[i - 1], east = q[i + 1] - x, south = x - q[i - w],
                   north = q[i + w] - x;
      out[j] = x - step * (u[i] * (u[i] > 0 ? west : east) + v[i] * (v[i] > 0 ? south : north));
    }
  }
}

void ensemble_crps(float* score, const float* members, const float* observed, long m, long n) {
  constexpr long kBlock = 256;
#pragma omp parallel for
  for (long first = 0; first < n; first += kBlock) {
    const long size = std::min(kBlock, n - first);
    float miss[kBlock] = {}, spread[kBlock] = {};
    for (long a = 0; a < m; ++a) {
      const float* x = members + a * n + first;
#pragma omp simd
      for (long i = 0; i < size; ++i) miss[i] += std::abs(x[i] - observed[first + i]);
      for (long b = 0; b < a; ++b) {
#pragma omp simd
        for (long i = 0; i < size; ++i) spread[i] += std::abs(x[i] - members[b * n + first + i]);
      }
    }
#pragma omp simd
    for (long i = 0; i < size; ++i) score[first + i] = miss[i] / m - spread[i] / (m * m);
  }
}

void lennard_jones(float* force, const float* position, long n, float box) {
  std::vector<float> columns(3 * n);
  float *x = columns.data(), *y = x + n, *z = y + n;
  for (long i = 0; i < n; ++i) x[i] = position[3 * i], y[i] = position[3 * i + 1], z[i] = position[3 * i + 2];
  const auto nearest = [box](float d) { return d - box * std::rint(d / box); };
#pragma omp parallel for
  for (long i = 0; i < n; ++i) {
    float fx = 0, fy = 0, fz = 0;
#pragma omp simd reduction(+ : fx, fy, fz)
    for (long j = 0; j < n; ++j) {
      const float a = nearest(x[i] - x[j]), b = nearest(y[i] - y[j]), c = nearest(z[i] - z[j]),
                  r2 = a * a + b * b + c * c, s = 1 / (r2 + 0.5f), s3 = s * s * s,
                  f = r2 < 9 ? 24 * s * s3 * (2 * s3 - 1) : 0;
      fx += f * a;
      fy += f * b;
      fz += f * c;
    }
    force[3 * i] = fx;
    force[3 * i + 1] = fy;
    force[3 * i + 2] = fz;
  }
}

void structure_factor(double* intensity, const double* waves, const double* atoms, const double* form, long m,
                      long n) {
#pragma omp parallel for
  for (long k = 0; k < m; ++k) {
    double phase[n], re = 0, im = 0;
#pragma omp simd
    for (long j = 0; j < n; ++j)
      phase[j] = waves[3 * k] * atoms[3 * j] + waves[3 * k + 1] * atoms[3 * j + 1] +
                 waves[3 * k + 2] * atoms[3 * j + 2];
    // Apart, so that the compiler does not merge them into a scalar sincos.
    for (long j = 0; j < n; ++j) re += form[j] * std::cos(phase[j]);
    for (long j = 0; j < n; ++j) im += form[j] * std::sin(phase[j]);
    intensity[k] = re * re + im * im;
  }
}

void arm_reach(float* x, float* y, const float* joints, const float* links, long n, long m) {
  constexpr long kBlock = 256;
#pragma omp parallel for
  for (long first = 0; first < n; first += kBlock) {
    const long size = std::min(kBlock, n - first);
    float angle[kBlock] = {}, across[kBlock] = {}, up[kBlock] = {};
    for (long k = 0; k < m; ++k) {
#pragma omp simd
      for (long i = 0; i < size; ++i) angle[i] += joints[(first + i) * m + k];
#pragma omp simd
      for (long i = 0; i < size; ++i) across[i] += links[k] * std::cos(angle[i]);
#pragma omp simd
      for (long i = 0; i < size; ++i) up[i] += links[k] * std::sin(angle[i]);
    }
    std::copy_n(across, size, x + first);
    std::copy_n(up, size, y + first);
  }
}

void hillshade(float* shade, const i16* height, long h, long w, float scale) {
#pragma omp parallel for
  for (long i = 0; i < h - 2; ++i) {
    const i16 *a = height + i * w, *b = a + w, *c = b + w;
#pragma omp simd
    for (long j = 0; j < w - 2; ++j) {
      const float x = scale * (a[j + 2] - a[j] + 2 * (b[j + 2] - b[j]) + c[j + 2] - c[j]),
                  y = scale * (c[j] - a[j] + 2 * (c[j + 1] - a[j + 1]) + c[j + 2] - a[j + 2]);
      shade[i * (w - 2) + j] = std::max(0.f, (0.7f + 0.5f * x - 0.5f * y) / std::sqrt(1 + x * x + y * y));
    }
  }
}

void ray_spheres(float* depth, const float* rays, const float* centres, const float* radii, long n, long m) {
  constexpr long kBlock = 256;
#pragma omp parallel for
  for (long first = 0; first < n; first += kBlock) {
    const long size = std::min(kBlock, n - first);
    float x[kBlock], y[kBlock], z[kBlock], best[kBlock];
#pragma omp simd
    for (long i = 0; i < size; ++i) {
      const float* ray = rays + 3 * (first + i);
      x[i] = ray[0];
      y[i] = ray[1];
      z[i] = ray[2];
      best[i] = 100;
    }
    for (long s = 0; s < m; ++s) {
      const float a = centres[3 * s], b = centres[3 * s + 1], c = centres[3 * s + 2],
                  gap = a * a + b * b + c * c - radii[s] * radii[s];
#pragma omp simd
      for (long i = 0; i < size; ++i) {
        const float along = x[i] * a + y[i] * b + z[i] * c, length = x[i] * x[i] + y[i] * y[i] + z[i] * z[i],
                    d = along * along - length * gap, t = (along - std::sqrt(std::max(d, 0.f))) / length;
        best[i] = std::min(best[i], d > 0 ? t : 100.f);
      }
    }
    std::copy_n(best, size, depth + first);
  }
}

void skinning(float* out, const float* vertices, const u8* ids, const float* weights, const float* bones,
              long n) {
#pragma omp parallel for
  for (long i = 0; i < n; ++i) {
    float blend[12] = {};
    for (long k = 0; k < 4; ++k) {
      const float* bone = bones + 12 * ids[4 * i + k];
#pragma omp simd
      for (long e = 0; e < 12; ++e) blend[e] += weights[4 * i + k] * bone[e];
    }
    for (long r = 0; r < 3; ++r)
      out[3 * i + r] = blend[4 * r] * vertices[3 * i] + blend[4 * r + 1] * vertices[3 * i + 1] +
                       blend[4 * r + 2] * vertices[3 * i + 2] + blend[4 * r + 3];
  }
}

}  // namespace loops
