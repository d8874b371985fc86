#pragma once

#include "loops.h"

namespace loops {

inline constexpr u32 kOdd[3] = {0x9E3779B1, 0xB5297A4D, 0x68E31DA5};

void demosaic(u8* rgb, const u8* raw, long h, long w);
void unsharp(u8* result, const u8* image, long h, long w, float amount);
void alpha_blend(u8* result, const u8* front, const u8* back, long h, long w);
void stereo_sad(u8* disparity, const u8* left, const u8* right, long h, long w, long shifts);
void life(u8* next, const u8* board, long h, long w);
void quaternion_rotate(float* out, const float* q, const float* v, long n);
void nearest_neighbours(float* distances, i64* ids, const float* queries, const float* points, long n, long m,
                        long k);
void logistic_gradient(float* gradient, const float* x, const float* y, const float* w, long n, long m,
                       float decay);
void group_by(double* sums, i64* counts, const i32* keys, const double* values, long n, long groups);
void hamming(i32* result, const u64* queries, const u64* codes, long n, long m);
void hash_mix(u32* out, const u32* first, const u32* second, long n, u32 seed);
void group_norm(float* result, const float* input, const float* gain, const float* bias, long batch,
                long channels, long pixels, long groups);

}  // namespace loops
