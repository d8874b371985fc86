#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <numeric>

#include "sinter/dsl/io/npy.h"
#include "sinter/dsl/io/safetensors.h"
#include "sinter/runtime/error.h"

namespace sinter::io {
namespace {

namespace fs = std::filesystem;
using Extents = std::vector<std::int64_t>;
using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

template <class T>
std::vector<T> elements(const Array& array) {
  const auto* const first = reinterpret_cast<const T*>(array.data->bytes.get());
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(first) % sizeof(T), 0);
  return {first, first + array.data->size / sizeof(T)};
}

std::string with_length(const std::string& header, std::size_t length_bytes) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), length_bytes) + header;
}

std::string npy_file(const std::string& header, const std::string& data, char version = 1) {
  return "\x93NUMPY"s + version + '\0' + with_length(header, version == 1 ? 2 : 4) + data;
}

std::string npy_header(const std::string& type, const std::string& shape,
                       const std::string& fortran = "False") {
  return "{'descr': " + type + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
}

Array npy(const std::string& bytes) { return parse_npy(FileBytes::from_memory(bytes)); }

SafetensorsFile safetensors(const std::string& header, const std::string& data) {
  return {FileBytes::from_memory(with_length(header, 8) + data), "weights"};
}

class Files : public testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder_); }
  void TearDown() override { fs::remove_all(folder_); }

  const fs::path folder_ = fs::path(testing::TempDir()) / ("sinter-io-" + std::to_string(getpid()));
  const std::string path_ = folder_ / "tensor";
};

TEST(Npy, ReadsEachVersionAndOrder) {
  for (const char version : {1, 2, 3}) {
    const Array big =
        npy(npy_file(npy_header("'>i2'", "(2, 3)", "True"), "\0\1\0\4\0\2\0\5\0\3\1\6"s, version));
    EXPECT_THAT(big.shape, ElementsAre(2, 3));
    EXPECT_THAT(elements<std::int16_t>(big), ElementsAre(1, 2, 3, 4, 5, 262));
    const Array scalar = npy(npy_file(npy_header("'<f4'", "()"), "\0\0\xc0\x3f"s, version));
    EXPECT_TRUE(scalar.shape.empty());
    EXPECT_THAT(elements<float>(scalar), ElementsAre(1.5F));
  }
}

TEST(Npy, ReadsOtherWritersHeaders) {
  const Array flags = npy(npy_file(R"({"shape":(3L,),"fortran_order":False,"descr":"b1"})", "\0\1\xff"s));
  EXPECT_THAT(elements<std::uint8_t>(flags), ElementsAre(0, 1, 1));
}

TEST(Npy, NamesWhatIsWrong) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "not a .npy file"},
      {"PK\3\4", ".npz"},
      {npy_file(npy_header("'<f4'", "()"), "", 4), "version 4"},
      {npy_file(npy_header("'<f4'", "(1000000000000,)"), "abcd"), "truncated"},
      {npy_file(npy_header("'<f4'", "(4611686018427387904, 0, 4)"), ""), "overflows"},
      {npy_file(npy_header("'<f4'", "(-1,)"), ""), "negative"},
      {npy_file(npy_header("'<f4'", "(1,1,1,1,1,1,1,1,1)"), "abcd"), "limit of 8"},
      {npy_file(npy_header("'<c8'", "()"), "abcdefgh"), "<c8"},
      {npy_file(npy_header("[('x', '<f4')]", "()"), "abcd"), "records"},
      {npy_file("{'descr': '<f4'}", ""), "lacks"}};
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { npy(bad.first); }, ThrowsMessage<Error>(HasSubstr(bad.second)));
  }

  const std::string whole = npy_file(npy_header("'<f4'", "(2,)"), "abcdefgh");
  for (std::size_t size = 0; size < whole.size(); ++size) EXPECT_THROW(npy(whole.substr(0, size)), Error);
}

TEST_F(Files, NpySavesStridedViewsInLogicalOrder) {
  constexpr int kRows = 20011;  // More than one piece.
  std::vector<std::int32_t> values(3 * kRows);
  std::iota(values.begin(), values.end(), 0);
  save_npy(path_, {&values[kRows - 1], SINTER_I32, 2, {kRows, 3}, {-1, kRows}});

  std::vector<std::int32_t> expected;
  for (int row = kRows - 1; row >= 0; --row) {
    expected.insert(expected.end(), {row, row + kRows, row + 2 * kRows});
  }
  EXPECT_EQ(elements<std::int32_t>(load_npy(path_)), expected);
}

TEST_F(Files, Bfloat16TravelsAsU16) {
  std::uint16_t one = 0x3f80;
  save_npy(path_, row_major(Type::bf16, Extents{1}, &one));
  const Array stored = load_npy(path_);
  EXPECT_EQ(stored.type, Type::u16);
  EXPECT_EQ(expect(stored, Type::bf16, Extents{-1}, "x").type, Type::bf16);
  EXPECT_THAT([&] { expect(stored, Type::f16, Extents{-1}, "x"); },
              ThrowsMessage<Error>(HasSubstr("x: expected f16[dyn], found u16[1]")));
}

TEST_F(Files, AFailedSaveLeavesTheOldFileWhole) {
  save_text(path_, "old");
  std::vector<float> large(1 << 16);
  const std::vector<NamedTensor> tensors = {{"x", row_major(Type::f32, Extents{1 << 16}, large.data())}};

  rlimit limit = {};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit small = {4096, limit.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_THROW(save_npy(path_, tensors[0].tensor), Error);
  EXPECT_THROW(save_safetensors(path_, tensors), Error);
  setrlimit(RLIMIT_FSIZE, &limit);

  EXPECT_EQ(FileBytes(path_).text(), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_), {}), 1);
}

TEST_F(Files, ASaveKeepsLinksAndPermissions) {
  const auto mode = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_read;
  save_text(path_, "old");
  fs::permissions(path_, mode);
  fs::create_symlink(path_, folder_ / "link");
  save_text(folder_ / "link", "new");
  EXPECT_EQ(FileBytes(path_).text(), "new");
  EXPECT_EQ(fs::status(path_).permissions(), mode);
}

TEST_F(Files, ASaveByRootKeepsTheOwner) {
  save_text(path_, "old");
  if (chown(path_.c_str(), 1234, 5678) != 0) GTEST_SKIP() << "only root can give a file away";
  save_text(path_, "new");
  struct stat status = {};
  ASSERT_EQ(stat(path_.c_str(), &status), 0);
  EXPECT_EQ(status.st_uid, 1234);
  EXPECT_EQ(status.st_gid, 5678);
}

class Rewrites : public Files {
 protected:
  static constexpr int kCount = 4096;

  static void save(const std::string& path, float value) {
    std::vector values(kCount, value);
    const sinter_tensor tensor = row_major(Type::f32, Extents{kCount}, values.data());
    save_safetensors(path, std::vector<NamedTensor>{{"a", tensor}, {"b", tensor}});
  }

  /// As `cp` does.
  void overwrite(float value) const {
    save(folder_ / "next", value);
    std::ofstream(path_, std::ios::binary) << std::ifstream(folder_ / "next", std::ios::binary).rdbuf();
  }
};

TEST_F(Rewrites, LeaveWhatWasReadAsItWasAndRefuseTheRest) {
  const std::function<void()> rewrites[] = {[&] { overwrite(2); }, [&] { fs::resize_file(path_, 0); },
                                            [&] {
                                              const auto time = fs::last_write_time(path_);
                                              overwrite(2);
                                              fs::last_write_time(path_, time);
                                            }};
  for (const auto& rewrite : rewrites) {
    overwrite(1);
    const SafetensorsFile file(path_);
    const Array a = file.get("a");
    rewrite();
    EXPECT_EQ(elements<float>(a), std::vector(kCount, 1.0F));
    EXPECT_THAT(file.shape("b"), ElementsAre(kCount));
    EXPECT_THAT([&] { return file.get("b"); },
                ThrowsMessage<Error>(HasSubstr("changed since it was opened")));
  }

  std::vector values(kCount, 3.0F);
  save_npy(path_, row_major(Type::f32, Extents{kCount}, values.data()));
  const Array array = load_npy(path_);
  fs::resize_file(path_, 0);
  EXPECT_EQ(elements<float>(array), values);
}

TEST_F(Rewrites, DoNotIncludeMovingOrRemoving) {
  save(path_, 1);
  const SafetensorsFile file(path_);
  fs::permissions(path_, fs::perms::owner_read);
  EXPECT_EQ(elements<float>(file.get("a")).back(), 1);
  fs::rename(path_, folder_ / "moved");
  save(path_, 2);
  EXPECT_EQ(elements<float>(file.get("a")).back(), 1);
  fs::remove(folder_ / "moved");
  EXPECT_EQ(elements<float>(file.get("b")).back(), 1);
}

TEST_F(Rewrites, ShowThroughAMappingThatWasAskedFor) {
  save(path_, 1);
  const Array shared = SafetensorsFile(path_, {.map = true}).get("a");
  EXPECT_TRUE(shared.data->mapped);
  overwrite(2);
  EXPECT_EQ(elements<float>(shared).back(), 2);
}

TEST(Released, FilesOfVersionOneOpenWhole) {
  const Array array = load_npy(RELEASED "/matrix.npy");
  EXPECT_THAT(array.shape, ElementsAre(2, 3));
  EXPECT_THAT(elements<float>(array), ElementsAre(1, 2, 3, 4, 5, 6));
  const SafetensorsFile file(RELEASED "/weights.safetensors");
  EXPECT_THAT(file.names(), ElementsAre("half", "matrix"));
  EXPECT_EQ(file.type("half"), Type::bf16);
  EXPECT_THAT(elements<std::uint16_t>(file.get("half")), ElementsAre(0x3f80));
  EXPECT_EQ(elements<float>(file.get("matrix")), elements<float>(array));
  EXPECT_EQ(file.metadata().at("step"), "7");
}

TEST_F(Files, SafetensorsRoundTrip) {
  std::uint8_t bytes[] = {1, 2, 3};
  double matrix[] = {1, 2, 3, 4};
  const std::vector<NamedTensor> tensors = {{"a \"quoted\" name", row_major(Type::u8, Extents{3}, bytes)},
                                            {"transposed", {matrix, SINTER_F64, 2, {2, 2}, {1, 2}}},
                                            {"empty", row_major(Type::bf16, Extents{0, 5}, nullptr)}};
  save_safetensors(path_, tensors, {{"step", "7"}});

  const Array outlives_its_file = SafetensorsFile(path_).get("transposed");
  const SafetensorsFile file(path_);
  save_text(path_, "replaced while open");
  EXPECT_THAT(elements<double>(outlives_its_file), ElementsAre(1, 3, 2, 4));
  EXPECT_THAT(elements<std::uint8_t>(file.get("a \"quoted\" name")), ElementsAre(1, 2, 3));
  EXPECT_THAT(file.get("empty").shape, ElementsAre(0, 5));
  EXPECT_EQ(file.metadata().at("step"), "7");
  EXPECT_THAT([&] { return file.get("absent"); }, ThrowsMessage<Error>(HasSubstr("absent")));
  EXPECT_THROW(save_safetensors(path_, std::vector{tensors[0], tensors[0]}), Error);
}

TEST(Safetensors, CopiesOnlyMisalignedTensors) {
  std::string header = R"({"a": {"dtype": "U8", "shape": [], "data_offsets": [0, 1]},
                           "b": {"dtype": "I16", "shape": [1], "data_offsets": [1, 3]},
                           "c": {"dtype": "F8_E4M3", "shape": [1], "data_offsets": [3, 4]}})";
  header.resize(256, ' ');
  const FileBytes bytes = FileBytes::from_memory(with_length(header, 8) + "\7\1\2\3");
  const SafetensorsFile file(bytes, "weights");
  EXPECT_EQ(file.get("a").data->bytes, bytes.part(8 + 256, 1).bytes);
  const Array misaligned = file.get("b");
  EXPECT_THAT(elements<std::int16_t>(misaligned), ElementsAre(0x201));
  EXPECT_EQ(file.get("b").data, misaligned.data);
  EXPECT_THAT([&] { return file.get("c"); }, ThrowsMessage<Error>(HasSubstr("F8_E4M3")));
}

TEST(Safetensors, NamesWhatIsWrong) {
  const auto entry = [](const std::string& name, const std::string& shape, const std::string& offsets) {
    return '"' + name + R"(": {"dtype": "I16", "shape": )" + shape + R"(, "data_offsets": )" + offsets + "}";
  };
  const std::string first = "{" + entry("a", "[1]", "[0, 2]");
  const std::pair<std::string, const char*> cases[] = {
      {"{" + entry("a", "[500000000000]", "[0, 1000000000000]") + "}", "truncated"},
      {"{" + entry("a", "[3]", "[0, 4]") + "}", "i16[3], but has 4 bytes"},
      {"{" + entry("a", "[-2]", "[0, 4]") + "}", "-2"},
      {"{" + entry("a", "[4611686018427387904, 4]", "[0, 4]") + "}", "overflows"},
      {"{" + entry("a", "[2]", "[4, 0]") + "}", "ascending"},
      {first + "}", "too long"},
      {first + "," + entry("a", "[1]", "[2, 4]") + "}", "twice"},
      {first + "," + entry("b", "[1]", "[1, 3]") + "}", "overlaps"},
      {first + "," + entry("b", "[0]", "[4, 4]") + "}", "hole"},
      {first, "not valid JSON"},
      {std::string(100000, '['), "malformed"}};
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { safetensors(bad.first, "abcd"); }, ThrowsMessage<Error>(HasSubstr(bad.second)));
  }
}

}  // namespace
}  // namespace sinter::io
