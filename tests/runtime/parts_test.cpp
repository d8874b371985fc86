// The runtime's self-contained parts, each against a plain way of getting the same answer.
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>
#include <set>
#include <span>

#include "sinter/runtime/argsort.h"
#include "sinter/runtime/copy.h"
#include "sinter/runtime/layout.h"
#include "sinter/runtime/machine.h"
#include "sinter/runtime/memory.h"

namespace sinter {
namespace {

int between(std::mt19937& random, int low, int high) {
  return std::uniform_int_distribution(low, high)(random);
}

sinter_tensor random_layout(std::mt19937& random, std::byte* middle) {
  sinter_tensor tensor{nullptr, between(random, 0, 1) == 0 ? SINTER_I16 : SINTER_F32, between(random, 0, 3)};
  tensor.data = middle + between(random, -20, 20) * layout::element_bytes(tensor);
  for (int axis = 0; axis < tensor.rank; ++axis) {
    tensor.shape[axis] = between(random, 0, 4);
    tensor.strides[axis] = between(random, -12, 12);
  }
  return tensor;
}

/// Of every byte of every element, in logical order.
std::vector<std::byte*> addresses(const sinter_tensor& tensor) {
  std::vector<std::byte*> all;
  const std::int64_t bytes = layout::element_bytes(tensor);
  for (std::int64_t element = 0; element < layout::element_count(tensor); ++element) {
    std::int64_t offset = 0;
    std::int64_t rest = element;
    for (int axis = tensor.rank; axis-- > 0; rest /= tensor.shape[axis]) {
      offset += rest % tensor.shape[axis] * tensor.strides[axis];
    }
    for (int byte = 0; byte < bytes; ++byte) {
      all.push_back(static_cast<std::byte*>(tensor.data) + offset * bytes + byte);
    }
  }
  return all;
}

TEST(Layout, OverlapIsExact) {
  std::mt19937 random(1);
  alignas(8) std::byte memory[2048];
  for (int round = 0; round < 5000; ++round) {
    const sinter_tensor a = random_layout(random, memory + 1024);
    const sinter_tensor b = random_layout(random, memory + 1024);
    const auto of_a = addresses(a);
    const std::set distinct(of_a.begin(), of_a.end());
    ASSERT_EQ(layout::overlaps_itself(a), distinct.size() < of_a.size()) << round;
    ASSERT_EQ(layout::overlap(a, b),
              std::ranges::any_of(addresses(b), [&](auto* at) { return distinct.contains(at); }))
        << round;
  }
}

TEST(Layout, HalvesOfAHugeMatrixDoNotOverlap) {
  float first[1000];
  const sinter_tensor left{first, SINTER_F32, 2, {1'000'000'000, 500}, {1000, 1}};
  sinter_tensor right = left;
  right.data = first + 500;
  EXPECT_FALSE(layout::overlap(left, right));
  right.data = first + 499;
  EXPECT_TRUE(layout::overlap(left, right));
}

TEST(Copy, FollowsAnyStrides) {
  std::mt19937 random(2);
  Crew crew({}, false);
  alignas(8) std::byte source[2048];
  alignas(8) std::byte destination[2048];
  std::ranges::generate(source, [&] { return static_cast<std::byte>(random()); });
  for (int round = 0; round < 2000; ++round) {
    const sinter_tensor from = random_layout(random, source + 1024);
    sinter_tensor to = from;
    to.data = destination + 1024;
    std::shuffle(to.strides, to.strides + to.rank, random);
    if (layout::overlaps_itself(to)) layout::make_row_major(to);
    ASSERT_TRUE(copy_tensor(crew, 1, from, to));
    ASSERT_TRUE(
        std::ranges::equal(addresses(from), addresses(to), [](auto* a, auto* b) { return *a == *b; }));
  }
}

template <class Key>
void expect_stable_order(std::int64_t length, Key mask) {
  constexpr int kRows = 3;
  std::mt19937_64 random(length);
  std::vector<Key> keys(kRows * length);
  std::ranges::generate(keys, [&] { return static_cast<Key>(random()) & mask; });
  std::vector<std::int64_t> order(keys.size());
  std::vector<std::int64_t> wanted(keys.size());
  for (std::int64_t start = 0; start < std::ssize(keys); start += length) {
    const std::span row = std::span(wanted).subspan(start, length);
    std::iota(row.begin(), row.end(), 0);
    std::ranges::stable_sort(row, {}, [&](std::int64_t i) { return keys[start + i]; });
  }
  const auto scratch = allocate_shared(2 * (8 + sizeof(Key)) * length);
  sinter_worker worker{scratch.get(), INT64_MAX};
  const std::int64_t arguments[] = {reinterpret_cast<std::int64_t>(keys.data()),
                                    reinterpret_cast<std::int64_t>(order.data()), length, sizeof(Key)};
  EXPECT_EQ(argsort_kernel(arguments, 0, kRows, &worker), SINTER_KERNEL_OK);
  EXPECT_EQ(order, wanted) << length << " keys under the mask " << mask;
}

TEST(Argsort, IsStableAtEveryLength) {
  for (const std::int64_t length : {0, 1, 2, 7, 64, 65, 300, 4095, 4096}) {
    for (const std::uint64_t mask : {~0ULL, 0ULL, 3ULL, 0x8000'0100'8000'0001ULL}) {
      expect_stable_order<std::uint32_t>(length, mask);
      expect_stable_order<std::uint64_t>(length, mask);
    }
  }
}

TEST(Memory, IsAlignedAndZeroedOnRequest) {
  for (const std::size_t bytes : {0, 1, 1000, 2 << 20}) {
    const auto memory = allocate_shared(bytes, true);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(memory.get()) % (bytes < (2 << 20) ? 64 : 2 << 20), 0);
    EXPECT_EQ(std::count(memory.get(), memory.get() + bytes, std::byte{0}), bytes);
  }
  EXPECT_THROW(static_cast<void>(allocate(SIZE_MAX)), Error);
}

std::optional<int> quota_with(std::initializer_list<std::pair<const char*, const char*>> files) {
  const std::filesystem::path root = ::testing::TempDir() + "sinter-cgroup-" + std::to_string(getpid());
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const auto quota = machine::cgroup_quota(root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(Machine, FindsTheTightestCgroupQuota) {
  EXPECT_EQ(quota_with({}), std::nullopt);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "max 100000\n"}}),
            std::nullopt);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "50000 100000\n"}}), 1);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/pod/job\n"},
                        {"sys/fs/cgroup/pod/cpu.max", "250000 100000\n"},
                        {"sys/fs/cgroup/pod/job/cpu.max", "800000 100000\n"}}),
            3);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/docker/unseen\n"},
                        {"sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "100000\n"},
                        {"sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "100000\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            2);
}

}  // namespace
}  // namespace sinter
