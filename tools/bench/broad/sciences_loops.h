#pragma once

#include "loops.h"

namespace loops {

void motif_scan(float* best, const u8* bases, const float* weights, long reads, long length, long width);
void kmer_counts(i32* counts, const u8* bases, long n);
void allele_frequency(float* frequency, const i8* calls, long variants, long people);
void dew_point(float* dew, const float* celsius, const float* humidity, long n);
void upwind(double* next, const double* q, const double* u, const double* v, long levels, long h, long w,
            double step);
void ensemble_crps(float* score, const float* members, const float* observed, long m, long n);
void lennard_jones(float* force, const float* position, long n, float box);
void structure_factor(double* intensity, const double* waves, const double* atoms, const double* form, long m,
                      long n);
void arm_reach(float* x, float* y, const float* joints, const float* links, long n, long m);
void hillshade(float* shade, const i16* height, long h, long w, float scale);
void ray_spheres(float* depth, const float* rays, const float* centres, const float* radii, long n, long m);
void skinning(float* out, const float* vertices, const u8* ids, const float* weights, const float* bones,
              long n);

}  // namespace loops
