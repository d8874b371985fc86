#pragma once

#include "loops.h"

namespace loops {

void black_scholes(float* call, float* delta, const float* spot, const float* strike, const float* years,
                   const float* volatility, long n, float rate);
void drawdown(double* worst, const double* prices, long days, long assets);
void bollinger(float* score, const float* prices, long assets, long days, long window);
void bond_prices(double* price, const double* flows, const double* times, const double* yields, long bonds,
                 long dates);
void american_put(float* price, const float* strikes, const float* levels, long options, long steps, float up,
                  float down);
void expected_shortfall(float* shortfall, const float* positions, const float* returns, long books,
                        long assets, long scenarios, long tail);
void filtered_revenue(i64* revenue, const i32* date, const u8* discount, const i16* quantity,
                      const i32* cents, long n, i32 first, i32 last);
void star_join(double* totals, const i32* customer, const float* amount, const u8* region, const float* rate,
               long n, long regions);
void bloom_probe(u8* found, const u32* keys, const u32* words, long n, u32 mask);
void delta_decode(i32* values, const i32* bases, const u16* codes, long pages, long n);
void factorisation_machine(float* score, const i32* ids, const float* table, long n, long fields, long width);
void product_codes(float* distance, const u8* codes, const float* tables, long queries, long n, long parts);

}  // namespace loops
