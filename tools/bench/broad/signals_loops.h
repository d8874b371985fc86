#pragma once

#include "loops.h"

namespace loops {

void cfar(u8* hits, const float* power, long rows, long cells, long train, long guard, float factor);
void pulse_compression(float* power, const float* echo, const float* chirp, long pulses, long samples,
                       long taps);
void fm_demodulate(float* audio, const i16* iq, long n);
void qam_decide(u8* symbols, const float* re, const float* im, const float* points, long n, long order);
void delay_and_sum(float* energy, const float* sound, const i32* delays, long beams, long microphones,
                   long samples, long n);
void downmix(i16* stereo, const i16* tracks, const float* gains, long frames, long channels);
void speck(u32* left, u32* right, const u32* high, const u32* low, const u32* keys, long n);
void raid_parity(u8* p, u8* q, const u8* disks, long count, long n);
void yuv_to_rgb(u8* rgb, const u8* luma, const u8* blue, const u8* red, long h, long w);
void block_dct(float* out, const u8* frame, const float* basis, long rows, long columns);
void back_projection(float* image, const float* sinogram, const float* cosines, const float* sines,
                     const float* grid, long n, long angles, long bins);
void ct_projection(u8* image, const i16* volume, long slices, long h, long w, float low, float scale);

}  // namespace loops
