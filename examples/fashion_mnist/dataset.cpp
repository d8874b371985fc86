#include "dataset.h"

#include <zlib.h>

#include <array>
#include <filesystem>
#include <memory>
#include <stdexcept>

namespace {

/// An IDX file of bytes is 0, 0, 8, the rank, a big-endian u32 for each extent, and then the elements.
std::vector<std::uint8_t> read_idx(std::string path, const std::vector<std::int64_t>& item_shape) {
  if (!std::filesystem::exists(path)) path += ".gz";
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) {
    throw std::runtime_error("cannot open " + path + "; install dataset-fashion-mnist, or give --data");
  }
  const auto expect = [&](bool condition) {
    if (!condition) throw std::runtime_error(path + " is damaged, or is not a file of Fashion-MNIST");
  };
  const auto word = [&] {
    std::array<std::uint8_t, 4> bytes{};
    expect(gzread(file.get(), bytes.data(), 4) == 4);
    return std::int64_t{bytes[0]} << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
  };

  expect(word() == 0x801 + std::ssize(item_shape));
  const std::int64_t count = word();
  int item_bytes = 1;
  for (const std::int64_t extent : item_shape) {
    expect(word() == extent);
    item_bytes *= static_cast<int>(extent);
  }
  std::vector<std::uint8_t> elements;
  for (std::int64_t k = 0; k < count; ++k) {
    elements.resize(elements.size() + item_bytes);
    expect(gzread(file.get(), &*(elements.end() - item_bytes), item_bytes) == item_bytes);
  }
  // Reading on is what checks the checksum.
  char extra = 0;
  expect(count > 0 && gzread(file.get(), &extra, 1) == 0);
  return elements;
}

}  // namespace

Dataset load_dataset(const std::string& folder, const std::string& part) {
  Dataset data{read_idx(folder + "/" + part + "-images-idx3-ubyte", {kSide, kSide}),
               read_idx(folder + "/" + part + "-labels-idx1-ubyte", {})};
  if (data.pixels.size() != data.labels.size() * kPixels) {
    throw std::runtime_error(folder + ": the numbers of images and labels differ");
  }
  return data;
}
