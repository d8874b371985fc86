// The runtime's promises, as the typed language passes them on.
#include <gmock/gmock.h>
#include <sinter/sinter.h>

#include <thread>

namespace sinter {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using Matrix = Tensor<float, dyn, dyn>;

TEST(Language, SixteenThreadsShareExpressionsAndProgramsOverManyLayouts) {
  auto twice = jit([](auto x) { return x + x; });
  const auto program = twice.compile(Context::current(), Matrix(1, 1));
  std::vector<std::jthread> threads;
  for (int id = 0; id < 16; ++id) {
    threads.emplace_back([&, id] {
      const std::vector<float> memory(20'000, static_cast<float>(id));
      const std::pair<int, int> layouts[] = {{100, 1}, {1, 100}, {0, 1}, {1, 0}, {2, 3}, {0, 0}};
      for (int round = 0; round < 12; ++round) {
        const auto [down, across] = layouts[(id + round) % 6];
        const auto x = view<dyn, dyn>(memory.data(), 100, 100, Strides(down, across));
        const Matrix y = x * 3 + twice(x);
        Matrix z;
        program.run(Context::current(), {}, into(z), y).check();
        ASSERT_EQ(z.at(99, 99), 10 * id);
      }
    });
  }
}

TEST(Language, AScopeAbortsAssignmentsAndObservesThem) {
  std::vector<float> seen;
  const auto receive = [&](std::string_view, const sinter_tensor& value) {
    const Tensor<float, dyn> doubled = view<dyn>(static_cast<const float*>(value.data), value.shape[0]) * 2;
    seen.assign(doubled.data(), doubled.data() + value.shape[0]);
  };
  Context context({.observer = {.receive = receive}});
  Tensor<float, dyn> x(2);
  const auto update = [&] { x += named(x + 1, "step") * 3; };
  {
    const Context::Scope scope(context);
    update();
  }
  EXPECT_THAT(seen, ElementsAre(2, 2));
  const Context::Scope scope(context, {.should_stop = [] { return true; }});
  EXPECT_THROW(update(), Aborted);
  EXPECT_THAT(std::vector(x.data(), x.data() + 2), Each(3));
}

}  // namespace
}  // namespace sinter
