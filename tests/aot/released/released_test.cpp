// A library of version 1, with its own header, in a program that is built today.
#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

#include "sinter/codegen/plan/compile.h"
#include "sinter/codegen/text/text.h"
#include "sinter/dsl/io/file.h"
#include "sinter/tests/released/ranked_h.inc"

namespace sinter {
namespace {

constexpr int kRows = 5;

struct Results {
  std::array<float, 2> calls{};
  std::array<float, kRows * 16> y{};
  std::array<i64, kRows * 16> order{};

  friend bool operator==(const Results&, const Results&) = default;
};

TEST(Released, ALibraryAndAGraphOfVersionOneStillRun) {
  std::array<float, kRows * 8> x{};
  std::iota(x.begin(), x.end(), -9);
  Results wanted{.calls = {1, 1}};
  for (int row = 0; row < kRows; ++row) {
    float* y = wanted.y.data() + row * 16;
    for (int i = 0; i < 8 * 16; ++i) y[i % 16] += x[row * 8 + i / 16] * static_cast<float>(i * 7 % 11 - 5);
    const std::span order(wanted.order.data() + row * 16, 16);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](i64 i) { return std::abs(y[i]); });
  }

  Results ahead;
  ranked(view<dyn, 8>(x), view<2>(ahead.calls), view<dyn, 16>(ahead.y), view<dyn, 16>(ahead.order)).check();
  EXPECT_TRUE(ahead == wanted);

  Results read;
  const sinter_tensor tensors[] = {view<dyn, 8>(x).descriptor(), view<2>(read.calls).descriptor(),
                                   view<dyn, 16>(read.y).descriptor(),
                                   view<dyn, 16>(read.order).descriptor()};
  Context context;
  const codegen::Graph graph = codegen::parse_graph(io::FileBytes(RELEASED "/ranked.sir").text());
  codegen::compile(graph, context).run(context, pointers_to(tensors).data()).check();
  EXPECT_TRUE(read == wanted);
}

}  // namespace
}  // namespace sinter
