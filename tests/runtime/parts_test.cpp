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

#include "sinter/runtime/copy.h"
#include "sinter/runtime/layout.h"
#include "sinter/runtime/machine.h"
#include "sinter/runtime/memory.h"
#include "sinter/runtime/routines.h"
#include "sinter/runtime/scratch.h"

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

/// With just the scratch that the routine asks for, so that a sanitiser sees any more.
template <class Key>
void expect_stable_order(std::int64_t rows, std::int64_t length, std::initializer_list<std::int64_t> counts,
                         Key mask, int threads = 1) {
  std::mt19937_64 random(length);
  std::vector<Key> keys(rows * length);
  std::ranges::generate(keys, [&] { return static_cast<Key>(random()) & mask; });
  if (rows > 1) std::sort(keys.rbegin(), keys.rbegin() + length);  // Each key beats all before it.
  std::vector<std::int64_t> whole(keys.size());
  for (std::int64_t start = 0; start < std::ssize(keys); start += length) {
    std::int64_t* row = whole.data() + start;
    std::iota(row, row + length, 0);
    std::stable_sort(row, row + length, [of = keys.data() + start](auto a, auto b) { return of[a] < of[b]; });
  }
  Crew crew({.force_threads = true}, false);
  for (const std::int64_t count : counts) {
    std::vector<std::int64_t> wanted;
    for (std::int64_t row = 0; row < rows; ++row)
      std::copy_n(whole.data() + row * length, count, std::back_inserter(wanted));
    std::vector<std::int64_t> order(wanted.size());
    const std::int64_t held =
        count > kMostSelected ? length : std::min(length, kKeysPerSelected * count + kSpareKeys);
    const std::int64_t bytes = 2 * (8 + sizeof(Key)) * held;
    std::vector<std::byte> scratch(bytes * std::min<std::int64_t>(rows, threads));
    const std::int64_t arguments[] = {reinterpret_cast<std::int64_t>(keys.data()),
                                      reinterpret_cast<std::int64_t>(order.data()), length, sizeof(Key),
                                      count};
    Job job{nullptr, arguments, rows, 0, argsort, scratch.data(), bytes};
    crew.assign(job, threads);
    EXPECT_TRUE(crew.run(job));
    EXPECT_EQ(job.shares, threads);
    EXPECT_TRUE(order == wanted) << count << " of " << length << " keys under the mask " << mask;
  }
}

TEST(Argsort, IsStableAtEveryLengthAndCount) {
  for (const std::int64_t n : {0, 1, 2, 7, 64, 65, 300, 4095, 4096}) {
    const auto counts = {n, n / 2, n / 8, n / 9, n / 63, n / 64, std::min<std::int64_t>(n, 1)};
    for (const std::uint64_t mask : {~0ULL, 0ULL, 3ULL, 0x8000'0100'8000'0001ULL}) {
      expect_stable_order<std::uint32_t>(3, n, counts, mask);
      expect_stable_order<std::uint64_t>(3, n, counts, mask, 2);
    }
  }
}

TEST(Argsort, ThreadsShareALongRow) {
  constexpr std::int64_t kLength = 200'003;
  expect_stable_order<std::uint32_t>(2, kLength, {kLength, 1, 64, 65, kLength / 8, 100'000}, 0xfff0'0001, 3);
  expect_stable_order<std::uint64_t>(1, kLength, {kLength, 5, 1000}, 0xc000'0100'0000'0003, 2);
}

/// Scratch, tasks and the arena are random formulas in two extents and a signed integer.
TEST(Scratch, TheMostUpToSomeSizesCoversAllSmallerOnesAndNeverShrinks) {
  std::mt19937 random(3);
  for (int round = 0; round < 60; ++round) {
    std::vector<sinter_formula> formulas = {{0, 0, SINTER_FORMULA_EXTENT},
                                            {0, 1, SINTER_FORMULA_EXTENT},
                                            {1, 0, SINTER_FORMULA_SCALAR},
                                            {-1},
                                            {7},
                                            {640}};
    for (int slot = std::ssize(formulas); slot < 14; ++slot) {
      formulas.push_back({between(random, std::max(slot - 5, 0), slot - 1), between(random, 0, slot - 1),
                          between(random, SINTER_FORMULA_ADD, SINTER_FORMULA_MAX)});
    }
    const sinter_step step{.tasks = 11, .scratch_bytes = 12};
    const sinter_plan plan{
        .formulas = formulas.data(), .steps = &step, .formula_count = 14, .step_count = 1, .arena_bytes = 13};
    const auto values_at = [&](std::int64_t n, std::int64_t m, std::int64_t s) {
      std::vector values = {n, m, s};
      for (const auto [a, b, kind] : std::span(formulas).subspan(3)) {
        if (kind == SINTER_FORMULA_CONSTANT) {
          values.push_back(a);
          continue;
        }
        const std::int64_t x = values[a];
        const std::int64_t y = values[b];
        const std::int64_t divisor = std::max<std::int64_t>(y, 1);
        const std::int64_t results[] = {x + y, kind == SINTER_FORMULA_MULTIPLY ? x * y : 0,
                                        (x - (x % divisor + divisor) % divisor) / divisor, std::min(x, y),
                                        std::max(x, y)};
        values.push_back(results[kind - SINTER_FORMULA_ADD]);
      }
      return values;
    };
    const int n = between(random, 1, 90);
    const int m = between(random, 0, 6);
    const int s = between(random, -3, 3);
    std::int64_t most = 0;
    for (int i = 0; i <= n; ++i) {
      for (int j = 0; j <= m; ++j) {
        for (int k = std::min(s, 0); k <= std::max(s, 0); ++k)
          most = std::max(most, working_bytes(plan, values_at(i, j, k), 3));
      }
    }
    const std::int64_t bound = most_bytes_up_to(plan, values_at(n, m, s), 3);
    ASSERT_GE(bound, most) << round;
    ASSERT_GE(bound, most_bytes_up_to(plan, values_at(n - 1, m, s), 3)) << round;
    if (n < 32) {
      ASSERT_EQ(bound, most) << round;
    }
  }
}

TEST(Scratch, ATileThatShrinksAsItsNumberGrowsIsNotTakenForTheWhole) {
  // n / (n / 4096 + 1) bytes.
  const sinter_formula formulas[] = {{0, 0, SINTER_FORMULA_EXTENT},
                                     {4096},
                                     {1},
                                     {0, 1, SINTER_FORMULA_FLOOR_DIVIDE},
                                     {3, 2, SINTER_FORMULA_ADD},
                                     {0, 4, SINTER_FORMULA_FLOOR_DIVIDE}};
  const sinter_plan plan{.formulas = formulas, .formula_count = 6, .arena_bytes = 5};
  const std::int64_t values[] = {1 << 30, 4096, 1, 1 << 18, (1 << 18) + 1, 4095};
  EXPECT_GE(most_bytes_up_to(plan, values, 1), 4095);
  EXPECT_LE(most_bytes_up_to(plan, values, 1), 4096 * 9 / 8);
}

/// Runs rounds of three short steps on a made-up clock, and gives the threads that most of their runs got
/// late on.
template <class Microseconds>
std::vector<int> settled_shares(GrainTuner& tuner, std::array<Grain, 3>& grains, Microseconds microseconds) {
  constexpr int kRounds = 20'000;
  std::vector<Job> jobs;
  for (const std::int64_t cycles : {10'000, 20'000, 300'000}) {
    jobs.push_back({.kernel = reinterpret_cast<sinter_kernel>(cycles),
                    .cycles = cycles,
                    .grain = &grains[jobs.size()],
                    .most_shares = 2});
  }
  std::vector<int> together(jobs.size());
  const Job* last = &jobs.back();
  for (int round = 0; round < kRounds; ++round) {
    for (Job& job : jobs) {
      job.shares = job.shares_at(tuner.grain_for(job));
      if (tuner.is_in_trial()) tuner.record(job, std::chrono::microseconds(microseconds(job, *last)));
      if (round >= kRounds / 2) together[&job - jobs.data()] += job.shares - 1;
      last = &job;
    }
  }
  for (int& count : together) count = count > kRounds * 0.45 ? 2 : count < kRounds * 0.05 ? 1 : 0;
  return together;
}

TEST(GrainTuner, FollowsWhatThreadsCost) {
  GrainTuner tuner;
  std::array<Grain, 3> grains{};
  const auto with_overhead = [&](std::int64_t overhead) {
    return settled_shares(tuner, grains, [=](const Job& job, const Job&) {
      return job.cycles / 2500 / job.shares + (job.shares - 1) * overhead;
    });
  };
  EXPECT_EQ(with_overhead(0), (std::vector{2, 2, 2}));
  EXPECT_EQ(with_overhead(20), (std::vector{1, 1, 2}));
  EXPECT_EQ(with_overhead(200), (std::vector{1, 1, 1}));
  EXPECT_EQ(with_overhead(0), (std::vector{2, 2, 2}));

  // No step gains by going alone by itself, since its data must then move.
  const auto entangled = [](const Job& job, const Job& last) {
    return 10 * job.shares + (job.shares != last.shares ? 100 : 0);
  };
  EXPECT_EQ(settled_shares(tuner, grains, entangled), (std::vector{1, 1, 1}));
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
