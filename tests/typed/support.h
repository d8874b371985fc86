#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sinter/sinter.h>

namespace sinter::test {

/// A tensor's shape and elements, without its static type.
struct Contents {
  std::vector<i64> shape;
  std::vector<double> values;
};

Contents contents_of(const sinter_tensor& tensor);
testing::AssertionResult matches(const Contents& got, const Contents& wanted, double tolerance);

/// Whether x has this shape and these elements, in row-major order.
template <Tensorlike X>
testing::AssertionResult holds(const X& x, std::vector<i64> shape, std::vector<double> values,
                               double tolerance = 0) {
  return matches(contents_of(detail::stored(x).descriptor()), {std::move(shape), std::move(values)},
                 tolerance);
}

template <Tensorlike A, Tensorlike B>
testing::AssertionResult agree(const A& a, const B& b, double tolerance = 0) {
  return matches(contents_of(detail::stored(a).descriptor()), contents_of(detail::stored(b).descriptor()),
                 tolerance);
}

/// The message of the `Error` that an action throws, or nothing.
std::string error_of(const std::function<void()>& action);

/// 0, 1, 2, ...
template <class T, i64... E>
Tensor<T, E...> counting(auto... extents) {
  Tensor<T, E...> tensor(extents...);
  for (int next = 0; T& element : tensor) element = static_cast<T>(next++);
  return tensor;
}

/// Counts the compilations since it was made. While it lives, none depends on how long anything takes.
class Compilations {
 public:
  Compilations() {
    detail::Job::wait_for_spare();
    start_ = counters().compilations;
  }

  [[nodiscard]] i64 count() const { return counters().compilations - start_; }

 private:
  Context context_{{.auto_specialise = false}};
  Context::Scope scope_{context_};
  i64 start_;
};

}  // namespace sinter::test

#define EXPECT_ERROR(statement, text) \
  EXPECT_THAT(::sinter::test::error_of([&] { statement; }), ::testing::HasSubstr(text))
#define EXPECT_TYPE(expression, ...) \
  static_assert(std::same_as<::sinter::TypeOf<decltype(expression)>, ::sinter::TensorType<__VA_ARGS__>>)
