#include "signals_loops.h"

namespace loops {

void cfar(u8* hits, const float* power, long rows, long cells, long train, long guard, float factor) {
  const long reach = train + guard, n = cells - 2 * reach, sums = cells - train + 1;
#pragma omp parallel for
  for (long r = 0; r < rows; ++r) {
    const float* x = power + r * cells;
    float noise[sums];
    std::fill_n(noise, sums, 0.f);
    u8* out = hits + r * n;
    for (long k = 0; k < train; ++k) {
#pragma omp simd
      for (long j = 0; j < sums; ++j) noise[j] += x[j + k];
    }
#pragma omp simd
    for (long j = 0; j < n; ++j) out[j] = x[j + reach] > factor * (noise[j] + noise[j + reach + guard + 1]);
  }
}

void pulse_compression(float* power, const float* echo, const float* chirp, long pulses, long samples,
                       long taps) {
  const long n = samples - taps + 1;
  constexpr long kBlock = 32;
#pragma omp parallel for
  for (long p = 0; p < pulses; ++p) {
    float re[samples + kBlock], im[samples + kBlock];
#pragma omp simd
    for (long j = 0; j < samples; ++j)
      re[j] = echo[2 * (p * samples + j)], im[j] = echo[2 * (p * samples + j) + 1];
    std::fill_n(re + samples, kBlock, 0.f);
    std::fill_n(im + samples, kBlock, 0.f);
    for (long first = 0; first < n; first += kBlock) {
      float a[kBlock] = {}, b[kBlock] = {};
      for (long k = 0; k < taps; ++k) {
        const float c = chirp[2 * k], s = chirp[2 * k + 1];
#pragma omp simd
        for (long j = 0; j < kBlock; ++j) {
          a[j] += re[first + j + k] * c + im[first + j + k] * s;
          b[j] += im[first + j + k] * c - re[first + j + k] * s;
        }
      }
      for (long j = 0; j < std::min(kBlock, n - first); ++j)
        power[p * n + first + j] = a[j] * a[j] + b[j] * b[j];
    }
  }
}

void fm_demodulate(float* audio, const i16* iq, long n) {
#pragma omp parallel for simd
  for (long i = 0; i < n - 1; ++i) {
    const float a = iq[2 * i], b = iq[2 * i + 1], c = iq[2 * i + 2], d = iq[2 * i + 3];
    audio[i] = std::atan2(a * d - b * c, a * c + b * d);
  }
}

void qam_decide(u8* symbols, const float* re, const float* im, const float* points, long n, long order) {
  constexpr long kBlock = 256;
#pragma omp parallel for
  for (long first = 0; first < n; first += kBlock) {
    const long count = std::min(kBlock, n - first);
    float best[kBlock];
    i32 which[kBlock] = {};
    std::fill_n(best, kBlock, 1e30f);
    for (long p = 0; p < order; ++p) {
#pragma omp simd
      for (long i = 0; i < count; ++i) {
        const float x = re[first + i] - points[2 * p], y = im[first + i] - points[2 * p + 1],
                    d = x * x + y * y, old = best[i];
        const i32 was = which[i];
        which[i] = d < old ? i32(p) : was;
        best[i] = std::min(d, old);
      }
    }
    std::copy_n(which, count, symbols + first);
  }
}

void delay_and_sum(float* energy, const float* sound, const i32* delays, long beams, long microphones,
                   long samples, long n) {
#pragma omp parallel for
  for (long b = 0; b < beams; ++b) {
    float beam[n], total = 0;
    std::fill_n(beam, n, 0.f);
    for (long m = 0; m < microphones; ++m) {
      const float* x = sound + m * samples + delays[b * microphones + m];
#pragma omp simd
      for (long t = 0; t < n; ++t) beam[t] += x[t];
    }
    for (long t = 0; t < n; ++t) total += beam[t] * beam[t];
    energy[b] = total / n;
  }
}

void downmix(i16* stereo, const i16* tracks, const float* gains, long frames, long channels) {
#pragma omp parallel for
  for (long first = 0; first < frames; first += 256) {
    const long count = std::min(256L, frames - first);
    float x[256 * channels], left[256] = {}, right[256] = {};
#pragma omp simd
    for (long i = 0; i < count * channels; ++i) x[i] = tracks[first * channels + i];
    for (long c = 0; c < channels; ++c) {
#pragma omp simd
      for (long i = 0; i < count; ++i) {
        left[i] += x[i * channels + c] * gains[2 * c];
        right[i] += x[i * channels + c] * gains[2 * c + 1];
      }
    }
    const auto sample = [](float y) { return i16(i32(std::fmin(std::fmax(y, -32768.f), 32767.f))); };
#pragma omp simd
    for (long i = 0; i < count; ++i)
      stereo[2 * (first + i)] = sample(left[i]), stereo[2 * (first + i) + 1] = sample(right[i]);
  }
}

void speck(u32* left, u32* right, const u32* high, const u32* low, const u32* keys, long n) {
#pragma omp parallel for simd
  for (long i = 0; i < n; ++i) {
    u32 x = high[i], y = low[i];
#pragma GCC unroll 27
    for (long r = 0; r < 27; ++r) {
      x = ((x >> 8 | x << 24) + y) ^ keys[r];
      y = (y << 3 | y >> 29) ^ x;
    }
    left[i] = x;
    right[i] = y;
  }
}

void raid_parity(u8* p, u8* q, const u8* disks, long count, long n) {
  constexpr long kBlock = 4096;
#pragma omp parallel for
  for (long first = 0; first < n; first += kBlock) {
    const long size = std::min(kBlock, n - first);
    u8 *plain = p + first, *weighted = q + first;
    std::copy_n(disks + first, size, plain);
    std::copy_n(disks + first, size, weighted);
    for (long d = 1; d < count; ++d) {
      const u8* x = disks + d * n + first;
#pragma omp simd
      for (long i = 0; i < size; ++i) {
        plain[i] ^= x[i];
        weighted[i] = u8(weighted[i] + weighted[i]) ^ (i8(weighted[i]) < 0 ? 0x1D : 0) ^ x[i];
      }
    }
  }
}

void yuv_to_rgb(u8* rgb, const u8* luma, const u8* blue, const u8* red, long h, long w) {
#pragma omp parallel for
  for (long i = 0; i < h; ++i) {
    u8 u[w], v[w];
    const u8 *y = luma + i * w, *b = blue + i / 2 * (w / 2), *r = red + i / 2 * (w / 2);
    u8* out = rgb + i * w * 3;
#pragma omp simd
    for (long j = 0; j < w / 2; ++j) {
      u[2 * j] = u[2 * j + 1] = b[j];
      v[2 * j] = v[2 * j + 1] = r[j];
    }
    const auto byte = [](int x) {
      x >>= 8;
      x = x < 0 ? 0 : x;
      return u8(x > 255 ? 255 : x);
    };
#pragma omp simd
    for (long j = 0; j < w; ++j) {
      const int c = 298 * (y[j] - 16) + 128, d = u[j] - 128, e = v[j] - 128;
      out[3 * j] = byte(c + 409 * e);
      out[3 * j + 1] = byte(c - 100 * d - 208 * e);
      out[3 * j + 2] = byte(c + 516 * d);
    }
  }
}

void block_dct(float* out, const u8* frame, const float* basis, long rows, long columns) {
#pragma omp parallel for
  for (long r = 0; r < rows; ++r) {
    const long w = 8 * columns;
    float down[8 * w], transposed[64];
    const u8* x = frame + r * 8 * w;
    for (long k = 0; k < 64; ++k) transposed[k] = basis[k % 8 * 8 + k / 8];
#pragma omp simd
    for (long j = 0; j < w; ++j) {
      for (long u = 0; u < 8; ++u) {
        float s = 0;
        for (long k = 0; k < 8; ++k) s += basis[8 * u + k] * float(x[k * w + j] - 128);
        down[u * w + j] = s;
      }
    }
    for (long c = 0; c < columns; ++c) {
      for (long u = 0; u < 8; ++u) {
#pragma omp simd
        for (long v = 0; v < 8; ++v) {
          float s = 0;
          for (long k = 0; k < 8; ++k) s += down[u * w + 8 * c + k] * transposed[8 * k + v];
          out[(r * columns + c) * 64 + 8 * u + v] = s;
        }
      }
    }
  }
}

void back_projection(float* image, const float* sinogram, const float* cosines, const float* sines,
                     const float* grid, long n, long angles, long bins) {
  const float centre = bins / 2.f;
#pragma omp parallel for
  for (long i = 0; i < n; ++i) {
    float* out = image + i * n;
    std::fill_n(out, n, 0.f);
    for (long a = 0; a < angles; ++a) {
      const float* row = sinogram + a * bins;
      const float start = grid[i] * sines[a] + centre, step = cosines[a];
#pragma omp simd
      for (long j = 0; j < n; ++j) {
        const float t = start + grid[j] * step;
        const int k = int(t);
        out[j] += row[k] + (t - k) * (row[k + 1] - row[k]);
      }
    }
  }
}

void ct_projection(u8* image, const i16* volume, long slices, long h, long w, float low, float scale) {
#pragma omp parallel for
  for (long i = 0; i < h; ++i) {
    i16 peak[w];
    std::copy_n(volume + i * w, w, peak);
    u8* out = image + i * w;
    for (long s = 1; s < slices; ++s) {
      const i16* x = volume + (s * h + i) * w;
#pragma omp simd
      for (long j = 0; j < w; ++j) {
        const i16 a = peak[j], b = x[j];
        peak[j] = a > b ? a : b;
      }
    }
#pragma omp simd
    for (long j = 0; j < w; ++j) out[j] = int(std::fmin(std::fmax((peak[j] - low) * scale, 0.f), 255.f));
  }
}

}  // namespace loops
