#pragma once

#include <cstdint>
#include <string>
#include <vector>

inline constexpr std::int64_t kSide = 28;
inline constexpr std::int64_t kPixels = kSide * kSide;
inline constexpr std::int64_t kClasses = 10;

struct Dataset {
  std::vector<std::uint8_t> pixels;
  std::vector<std::uint8_t> labels;
};

/// Reads the IDX files of one part, "train" or "t10k", gzipped or not.
Dataset load_dataset(const std::string& folder, const std::string& part);
