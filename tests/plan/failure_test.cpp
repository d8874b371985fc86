// What fails while compiling is an Error, and the process goes on.
#include <sys/resource.h>

#include <fstream>

#include "sinter/codegen/graph/simplify.h"
#include "sinter/codegen/llvm/cpu.h"
#include "sinter/codegen/llvm/machine.h"
#include "sinter/codegen/plan/blueprint.h"
#include "sinter/tests/plan/allocations.h"
#include "sinter/tests/plan/support.h"

namespace sinter::testing {
namespace {

Graph shifted(int amount) {
  return graph_of([&](GraphBuilder& g) { g.output("y", g.input("x", Type::f32, {3}) + amount); });
}

/// Compiles new code while memory is short, and again when it is not. Ends the process: LLVM's objects have
/// leaked.
template <class Starve, class Feed>
[[noreturn]] void compile_hungry(Starve starve, Feed feed) {
  Context context({.threads = 1});
  Graph graph = shifted(1001);
  starve();
  try {
    const Plan plan = codegen::compile(std::move(graph), context);
    feed();
  } catch (const Error& error) {
    feed();
    if (std::string_view(error.what()).find("memory") == std::string_view::npos) _exit(2);
  } catch (...) {
    _exit(3);
  }
  Floats x = {1, 2, 3};
  Floats y(3);
  run(codegen::compile(shifted(1001), context), context, {tensor_of(x), tensor_of(y)}).check();
  _exit(y[2] == 1004 ? 0 : 1);
}

TEST(Failures, AnyAllocationMayBeTheFirstToFail) {
  Context context({.threads = 1});
  std::int64_t count = 0;
  for (const int amount : {1, 2}) {
    const std::int64_t before = allocations;
    const Plan plan = codegen::compile(shifted(amount), context);
    count = allocations - before;
  }
  const std::int64_t step = count / 100 + 1;
  for (std::int64_t spared = 0; spared < count; spared += step) {
    const auto child = [&] {
      compile_hungry([&] { first_failing_allocation = allocations + spared; },
                     [] { first_failing_allocation = INT64_MAX; });
    };
    EXPECT_EQ(status_of(child), 0) << spared << " of " << count;
  }
}

#ifndef __SANITIZE_ADDRESS__  // It cannot run without address space.
TEST(Failures, TheAddressSpaceMayEndAnywhere) {
  rlimit limit = {};
  getrlimit(RLIMIT_AS, &limit);
  for (std::size_t room = 0; room < (12 << 20); room += 1 << 20) {
    const auto starve = [&] {
      std::size_t pages = 0;
      std::ifstream("/proc/self/statm") >> pages;
      const rlimit tight = {pages * getpagesize() + room, limit.rlim_max};
      setrlimit(RLIMIT_AS, &tight);
    };
    EXPECT_EQ(status_of([&] { compile_hungry(starve, [&] { setrlimit(RLIMIT_AS, &limit); }); }), 0) << room;
  }
}
#endif

TEST(Failures, AFatalErrorInLlvmIsAnException) {
  const auto child = [] {
    // A target that claims an instruction which its features do not allow.
    codegen::Target target = codegen::find_target("x86-64-v4");
    target.features = codegen::find_target("x86-64").features;
    const Graph graph = graph_of([](GraphBuilder& g) { g.output("y", exp(g.input("x", Type::f32, {64}))); });
    const codegen::Blueprint blueprint = make_blueprint(simplify(graph), target);
    try {
      static_cast<void>(
          compile_kernel(*blueprint.steps[0].kernel, "kernel", target, codegen::CodeForm::object));
    } catch (const std::logic_error& fault) {
      _exit(std::string_view(fault.what()).starts_with("LLVM: ") ? 0 : 2);
    }
    _exit(1);
  };
  EXPECT_EQ(status_of(child), 0);
}

TEST(Llvm, HasEachPassThatIsSkippedByName) {
  EXPECT_THAT(codegen::skipped_passes_not_met(codegen::find_target("x86-64")), ::testing::IsEmpty());
}

}  // namespace
}  // namespace sinter::testing
