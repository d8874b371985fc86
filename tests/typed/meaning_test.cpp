// One program has one meaning: plainly or through jit, it gives what it says or is refused.

#include <thread>

#include "support.h"

namespace sinter::test {
namespace {

using Vector = Tensor<float, dyn>;
using Matrix = Tensor<float, dyn, dyn>;

template <template <class, i64...> class T>
struct State {
  std::vector<T<float, dyn>> parts;
  int steps;
};

/// Runs a function on two tensors plainly, through jit, and through jit within jit.
template <class F>
void expect_one_meaning(const F& function, const std::vector<double>& x_after, const std::vector<double>& y_after) {
  const auto check = [&](const char* way, const std::function<void(Vector&, Vector&)>& run) {
    Vector x = {1, 2, 3, 4};
    Vector y = {10, 20, 30, 40};
    run(x, y);
    EXPECT_TRUE(holds(x, {4}, x_after)) << way;
    EXPECT_TRUE(holds(y, {4}, y_after)) << way;
  };
  const auto traced = jit(function);
  const auto nested = jit([&](auto& x, auto& y) { traced(inout(x), inout(y)); });
  check("plainly", function);
  check("in jit", [&](Vector& x, Vector& y) { traced(inout(x), inout(y)); });
  check("nested", [&](Vector& x, Vector& y) { nested(inout(x), inout(y)); });
}

TEST(Meaning, ANamedExpressionKeepsItsValues) {
  expect_one_meaning(
      [](auto& x, auto& y) {
        const auto next = x + y;
        y = x;
        x = next;
        y += next;
      },
      {11, 22, 33, 44}, {12, 24, 36, 48});
}

TEST(Meaning, ANamedSliceWritesThroughAndSeesItsParent) {
  expect_one_meaning(
      [](auto& x, auto& y) {
        auto inner = x(range(1, -1));
        const auto first = inner(0);
        const auto seen = std::as_const(x)(from(2));
        const auto copy = inner;
        inner *= 0;
        first = 5;
        x += 1;
        copy(1) += 6;
        y(upto(2)) = inner;
        y(from(2)) = seen;
      },
      {2, 6, 7, 5}, {6, 7, 7, 5});
}

TEST(Meaning, AnExpressionSurvivesEveryKindOfWrite) {
  const auto triple = jit([](auto& x) { x *= 3; });
  const auto negate = jit([](auto x) { return -x; });
  Vector model(2);
  const Program negation = negate.compile(Context::current(), model);
  const Program tripling = triple.compile(Context::current(), inout(model));
  const std::vector<std::function<void(Vector&)>> writes = {
      [](Vector& x) { x = 7; },
      [](Vector& x) { x(1) = 7; },
      [](Vector& x) { x += x; },
      [](Vector& x) { x = flip(x); },
      [](Vector& x) { x = concat(x, x); },
      [](Vector& x) { x = x(from(1)); },
      [](Vector& x) { x(upto(1)) = x(from(1)); },
      [](Vector& x) { view(x.data(), 2) = 7; },
      [](Vector& x) { x = Vector{8, 9}; },
      [](Vector& x) { Vector(std::move(x)) += 1; },
      [&](Vector& x) { x = model; },
      [&](Vector& x) { std::swap(x, model), model += 1; },
      [&](Vector& x) { triple(inout(x)); },
      [&](Vector& x) { triple(inout(x(from(1)))); },
      [&](Vector& x) { tripling(inout(x)); },
      [&](Vector& x) { x = negate(x); },
      [&](Vector& x) { negation(into(x), x); },
      [&](Vector& x) { negation(into(view(x)), model); },
      [&](Vector& x) { negation(into(x), Vector(9)); },
      [](Vector& x) { std::jthread([&] { x += 1; }); },
      [](Vector& x) { std::jthread([&] { x(1) = 7; }); },
      [](Vector& x) { std::jthread([&] { const Vector gone = std::move(x); }); },
  };
  for (std::size_t i = 0; i < writes.size(); ++i) {
    for (const bool through_view : {false, true}) {
      Vector x = {1, 2};
      const auto check = [&](const auto& named) {
        const auto larger = named + named;
        writes[i](x);
        const Vector reusing_the_memory = {-1, -1};
        EXPECT_TRUE(holds(named, {2}, {2, 4})) << "write " << i;
        EXPECT_TRUE(holds(larger, {2}, {4, 8})) << "write " << i;
      };
      through_view ? check(view(x) * 2) : check(x * 2);
    }
  }
}

TEST(Meaning, AnExpressionKeepsBorrowedAndStridedElements) {
  std::vector<float> numbers = {0, 1, 2, 3, 4, 5};
  const auto matrix = view<2, 3>(numbers);
  const auto column = matrix(every(-1), 2) + 0;
  view(numbers) = 9;
  EXPECT_TRUE(holds(column, {2}, {5, 2}));
}

TEST(Meaning, ManyExpressionsEachKeepTheirOwn) {
  Vector x = {0};
  std::vector<decltype(-x)> history;
  for (int i = 0; i < 100; ++i, x += 1) history.push_back(-x);
  for (int i = 0; i < 100; ++i) EXPECT_EQ(history[i].item(), -i);
}

TEST(Meaning, AFailedUpdateByANamedExpressionChangesNothing) {
  for (const int size : {100, 10'000}) {
    Tensor<int, dyn> x = arange<int>(size) + 1;
    const auto quotient = 7 / (x - size);
    EXPECT_ERROR(x = quotient, "zero");
    EXPECT_TRUE(agree(x, arange<int>(size) + 1));
  }
}

TEST(Meaning, AViewFollowsAResultOfTheSameShape) {
  Matrix x(2, 1);
  const auto row = x(0);
  x = jit([](auto y) { return y + 1; })(x);
  EXPECT_EQ(row.item(), 1);
  row = 7;
  EXPECT_TRUE(holds(x, {2, 1}, {7, 1}));
}

TEST(Meaning, AViewThatItsTensorHasLeftCannotBeWritten) {
  const std::vector<std::function<void(Vector&)>> changes = {
      [](Vector& x) { x = concat(x, x); }, [](Vector& x) { x = Vector(5); }, [](Vector& x) { x = x(upto(1)); }};
  for (const auto& change : changes) {
    Vector x = {1, 2};
    const auto last = x(from(1));
    change(x);
    EXPECT_ERROR(last = 7, "take the View again");
    EXPECT_ERROR(last(0) = 7, "take the View again");
    EXPECT_ERROR(last = Vector(1), "take the View again");
    EXPECT_ERROR(jit([](auto& y) { y += 1; })(inout(last)), "take the View again");
  }
  const auto grow = [](auto x) {
    const auto last = x(from(1));
    x = concat(x, x);
    last = 7;
    return x;
  };
  EXPECT_ERROR(jit(grow)(Vector(2)), "take it again");
  const auto exchange = [](auto x, auto y) {
    const auto first = x(0);
    std::swap(x, y);
    return first + 0;
  };
  EXPECT_ERROR(jit(exchange)(Vector(2), Vector(2)), "swapped");
}

TEST(Meaning, AWriteThatWouldBeLostIsRefused) {
  Vector a(1);
  const Vector b(1);
  const auto both = jit([](auto& p, auto& q) { p += 1, q(0) = 10; });
  EXPECT_ERROR(both(inout(a), b), "writes argument 1 through a reference");
  EXPECT_ERROR(jit([&](auto& p, auto q) { both(inout(p), q); })(inout(a), b), "writes argument 1");
  EXPECT_ERROR(jit([](auto p) { p += 1; })(view(a)), "writes only a copy");
  EXPECT_ERROR(jit([](auto& n) { return n += 1; })(1), "writes argument 0");

  State<Tensor> state{{Vector(1)}, 0};
  EXPECT_ERROR(jit([](auto& s) { return s.parts[0] += 1; })(state), "writes argument 0");
  EXPECT_ERROR(jit([](auto& s) { s.parts.clear(); })(state), "writes argument 0");
  EXPECT_ERROR(jit([](auto& s) { s.parts[0] += 1, ++s.steps; })(inout(state)), "plain field");
  EXPECT_TRUE(holds(a, {1}, {0}));
  EXPECT_TRUE(holds(jit([](auto p) { return p += 1; })(view(a)), {1}, {1}));
}

TEST(Meaning, TwoWritesToOneElementAreRefused) {
  Matrix m(2, 2);
  const auto both = jit([](auto& p, auto& q) { p += 1, q += 10; });
  both(inout(m(whole, 0)), inout(m(whole, 1)));
  EXPECT_ERROR(both(inout(m), inout(m)), "argument 0 and argument 1 share elements");
  EXPECT_ERROR(both(inout(m(0)), inout(m(whole, 1))), "one write would be lost");
  Matrix other(2, 2);
  EXPECT_ERROR(both.compile(Context::current(), inout(m), inout(other))(inout(m), inout(m)), "would be lost");
  const Program pair = jit([](auto x) { return std::pair{x + 1, x + 2}; }).compile(Context::current(), m);
  EXPECT_ERROR(pair(into(other, other), m), "result 0 and result 1");
  EXPECT_TRUE(holds(m, {2, 2}, {1, 10, 1, 10}));
  // Within a trace they are simply one variable.
  jit([&](auto& x) { both(inout(x), inout(x)); })(inout(m));
  EXPECT_TRUE(holds(m, {2, 2}, {12, 21, 12, 21}));
}

TEST(Meaning, AnInoutMayAlsoBeAnInputUnlessPlainCodeWouldSeeTheWrite) {
  Vector x = {1, 2};
  jit([](auto& p, const auto& q) { p += flip(q); })(inout(x), x);
  EXPECT_TRUE(holds(x, {2}, {3, 3}));
  const auto by_value = jit([](auto& p, auto q) { p += 1, p *= q; });
  by_value(inout(x), x);
  EXPECT_TRUE(holds(x, {2}, {12, 12}));
  EXPECT_ERROR(by_value(inout(x), view(x)), "reads one after it writes the other");
  const auto by_reference = jit([](auto& p, const auto& q) { p += 1, p *= q; });
  EXPECT_ERROR(by_reference(inout(x), x), "reads one after it writes the other");
  by_reference(inout(x(0)), x(1));
  EXPECT_TRUE(holds(x, {2}, {156, 12}));
}

TEST(Meaning, ALargeTensorChangesMemoryOnlyUnseen) {
  constexpr int kSize = 10'000;
  const auto rotate = [](Vector& x) { x = roll<0>(x, 1); };
  Context context;
  const Context::Scope scope(context);
  Vector x = arange<float>(kSize);
  rotate(x);
  EXPECT_LT(context.scratch_bytes(), sizeof(float) * kSize);
  {
    const auto first = x(0);
    rotate(x);
    EXPECT_EQ(first.item(), kSize - 2);
  }
  const float* elements = x.data();
  rotate(x);
  EXPECT_EQ(x.data(), elements);
  EXPECT_EQ(elements[0], kSize - 3);
}

}  // namespace
}  // namespace sinter::test
