#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <random>
#include <thread>

#include "sinter/codegen/llvm/cpu.h"
#include "sinter/codegen/plan/compile.h"
#include "sinter/codegen/target/target.h"
#include "sinter/dsl/jit/export.h"
#include "sinter/runtime/registry.h"
#include "test_kernels.h"

namespace sinter {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Exported : public testing::Test {
 protected:
  static constexpr int kRows = 20011;

  Exported() {
    std::mt19937 random(1);
    for (std::vector<float>* values : {&x_, &bias_}) {
      for (float& value : *values) value = std::normal_distribution<float>()(random);
    }
  }

  std::vector<float> run_dense(sinter_call* call) {
    std::vector<float> y(std::size_t{kRows} * 40);
    status_ = dense(view<dyn, 48>(x_), view<40>(bias_), view<dyn, 40>(y), call);
    return y;
  }

  std::vector<float> x_ = std::vector<float>(std::size_t{kRows} * 48);
  std::vector<float> bias_ = std::vector<float>(40);
  sinter_call call_ = {.size = sizeof call_};
  Status status_;
};

TEST_F(Exported, HasTheBitsOfTheJit) {
  setenv("SINTER_CACHE_DIR", "", 1);
  std::vector<float> expected(std::size_t{kRows} * 40);
  const sinter_tensor tensors[] = {view<dyn, 48>(x_).descriptor(), view<40>(bias_).descriptor(),
                                   view<dyn, 40>(expected).descriptor()};
  Context context;
  codegen::compile(exports()[0].trace(), context).run(context, pointers_to(tensors).data()).check();
  EXPECT_TRUE(run_dense(nullptr) == expected);
  EXPECT_TRUE(status_.ok());
}

TEST_F(Exported, UsesTheCallersThreadsAndScratch) {
  call_.workers = 1;
  const std::vector<float> expected = run_dense(&call_);

  int tasks = 0;
  call_.workers = 3;
  call_.user = &tasks;
  call_.parallel_for = [](void* user, int count, void (*task)(void*, int), void* data) {
    *static_cast<int*>(user) += count;
    std::vector<std::jthread> threads;
    for (int i = 0; i < count; ++i) threads.emplace_back(task, data, i);
  };
  const sinter_tensor x = view<dyn, 48>(x_).descriptor();
  const sinter_tensor bias = view<40>(bias_).descriptor();
  sinter_tensor y{};
  ASSERT_EQ(dense_plan(&call_, &x, &bias, &y), SINTER_OK) << call_.error;
  EXPECT_THAT(std::span(y.shape, y.rank), ElementsAre(kRows, 40));
  std::vector<std::byte> scratch(call_.scratch_bytes);
  call_.scratch = scratch.data();
  EXPECT_TRUE(run_dense(&call_) == expected);
  EXPECT_GE(tasks, 2);
}

TEST_F(Exported, LoadsIntoTheRegistry) {
  EXPECT_THAT(registry::load_library(LIBRARY_PATH), ElementsAre("dense", "append", "look_up"));
  EXPECT_EQ(registry::find_plan("dense").definition().features, codegen::find_target("host").features);
  for (const char* name : {"dense", "append", "look_up"}) registry::remove_plan(name);
}

TEST_F(Exported, TheRegistryLoadsAReplacedFileAnewAndUnloadsItWithItsPlans) {
  const std::string path = testing::TempDir() + "sinter-kernels-" + std::to_string(getpid()) + ".so";
  const auto load_copy = [&] {
    std::filesystem::copy_file(LIBRARY_PATH, path);
    const std::vector<std::string> names = registry::load_library(path);
    std::filesystem::remove(path);
    const Plan plan = registry::find_plan("dense");
    std::ranges::for_each(names, registry::remove_plan);
    return plan;
  };
  std::optional<Plan> old = load_copy();
  const Plan fresh = load_copy();
  const void* old_name = old->definition().name;
  EXPECT_NE(fresh.definition().name, old_name);
  Dl_info place;
  EXPECT_NE(dladdr(old_name, &place), 0);
  old.reset();
  EXPECT_EQ(dladdr(old_name, &place), 0);
}

TEST_F(Exported, Aborts) {
  call_.should_stop = [](void*) { return 1; };
  run_dense(&call_);
  EXPECT_TRUE(status_.aborted());
}

TEST_F(Exported, UpdatesInPlaceWhollyOrNotAtAll) {
  std::array<float, 16> cache{};
  const std::array<float, 4> rows = {1, 2, 3, 4};
  float total = 0;
  ASSERT_TRUE(append(view<8, 2>(cache), view<dyn, 2>(rows), 6, view(&total)).ok());
  EXPECT_THAT(std::span(cache).last(5), ElementsAre(0, 1, 2, 3, 4));
  EXPECT_EQ(total, 10);
  const std::array before = cache;
  EXPECT_THAT(append(view<8, 2>(cache), view<dyn, 2>(rows), 7, view(&total)).message(), HasSubstr("9"));
  EXPECT_EQ(cache, before);
}

TEST_F(Exported, TakesAnyStridesAndNamesABadIndex) {
  const std::array<double, 6> table = {10, 11, 12, 13, 14, 15};
  const View every_other = view<dyn>(table.data(), 3, Strides(2));
  std::array ids = {2, -3};
  std::array<double, 2> found{};
  ASSERT_TRUE(look_up(every_other, view(ids), view(found)).ok());
  EXPECT_THAT(found, ElementsAre(14, 10));
  ids[1] = 77;
  EXPECT_THAT(look_up(every_other, view(ids), view(found)).message(), HasSubstr("77"));
}

}  // namespace
}  // namespace sinter
