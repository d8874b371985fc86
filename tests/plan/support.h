#pragma once

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <numeric>
#include <vector>

#include "sinter/codegen/plan/compile.h"
#include "sinter/dsl/ops/ops.h"
#include "sinter/runtime/layout.h"

namespace sinter::testing {

using namespace ops;
using codegen::Graph;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Floats = std::vector<float>;

template <class Build>
Graph graph_of(Build build) {
  GraphBuilder builder;
  build(builder);
  return std::move(builder).finish();
}

/// y = a * b + a, on vectors. With `strided`, all three take any stride.
inline Graph multiply_add(bool strided = false) {
  return graph_of([&](GraphBuilder& g) {
    const auto strides = [&] { return strided ? Indices{g.symbol("", true)} : Indices{}; };
    const Array a = g.input("a", Type::f32, {g.symbol("n")}, strides());
    const Array b = g.input("b", Type::f32, {g.symbol("m")}, strides());
    g.output("y", g.name(a * b, "product") + a, strides());
  });
}

/// Row-major, unless strides are given.
template <class T>
sinter_tensor tensor_of(T* data, const std::vector<std::int64_t>& shape,
                        const std::vector<std::int64_t>& strides = {}) {
  sinter_tensor tensor{data, std::is_same_v<T, float> ? SINTER_F32 : SINTER_I64,
                       static_cast<int>(shape.size())};
  std::ranges::copy(shape, tensor.shape);
  layout::make_row_major(tensor);
  std::ranges::copy(strides, tensor.strides);
  return tensor;
}

template <class T>
sinter_tensor tensor_of(std::vector<T>& values) {
  return tensor_of(values.data(), {std::ssize(values)});
}

inline Status run(const Plan& plan, Context& context, const std::vector<sinter_tensor>& tensors,
                  const RunOptions& options = {}) {
  return plan.run(context, pointers_to(tensors).data(), &options);
}

/// Of `multiply_add`, with 1, 2, 3... for both a and b.
inline Floats square_plus_self(const Plan& plan, Context& context, int length = 3,
                               const RunOptions& options = {}) {
  Floats a(length);
  Floats y(length);
  std::iota(a.begin(), a.end(), 1);
  run(plan, context, {tensor_of(a), tensor_of(a), tensor_of(y)}, options).check();
  return y;
}

/// The exit status of a child process. One that hangs gets a signal.
template <class Child>
int status_of(Child child) {
  std::fflush(nullptr);
  const pid_t pid = fork();
  if (pid == 0) {
    alarm(120);
    child();
  }
  int status = -1;
  waitpid(pid, &status, 0);
  return status;
}

/// The message of the `Error` that something throws.
template <class Action>
std::string error_of(Action action) {
  try {
    static_cast<void>(action());
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace sinter::testing
