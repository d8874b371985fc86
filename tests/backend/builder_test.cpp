#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "sinter/codegen/llvm/cpu.h"
#include "sinter/codegen/llvm/compile.h"
#include "sinter/codegen/plan/compile.h"
#include "sinter/codegen/text/text.h"
#include "sinter/runtime/error.h"
#include "sinter/runtime/float_mode.h"
#include "sinter/tests/backend/support/elementwise.h"

namespace sinter::codegen::test {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Kernel build(const Target& target, const std::function<void(Builder&)>& write) {
  Builder builder(target);
  write(builder);
  return std::move(builder).finish();
}

Address element(Builder& builder, int argument, Operand offset) {
  const Vec base = builder.argument(argument);
  return {base, offset.like(base)};
}

/// How many loops enclose each instruction with this code.
std::vector<int> loop_depths(const Kernel& kernel, Code code) {
  std::vector<int> depths;
  std::vector<Code> open;
  for (const Instruction& instruction : kernel.instructions) {
    if (instruction.code == code) depths.push_back(static_cast<int>(std::ranges::count(open, Code::loop)));
    if (instruction.code == Code::loop || instruction.code == Code::branch) open.push_back(instruction.code);
    if (instruction.code == Code::close) open.pop_back();
  }
  return depths;
}

/// One page, with an unmapped one after it.
class GuardedPage {
 public:
  GuardedPage() { mprotect(start_, size_, PROT_READ | PROT_WRITE); }
  ~GuardedPage() { munmap(start_, 2 * size_); }
  [[nodiscard]] std::uint8_t* last(std::size_t bytes) const {
    return static_cast<std::uint8_t*>(start_) + size_ - bytes;
  }

 private:
  std::size_t size_ = sysconf(_SC_PAGESIZE);
  void* start_ = mmap(nullptr, 2 * size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
};

TEST(Builder, FoldsIndicesAndMasks) {
  Builder b(find_target("host"));
  const Vec n = b.argument(0);
  EXPECT_EQ((n + 0) * 1 + n * 0, n);
  EXPECT_EQ(n * 3, n * 3);
  EXPECT_EQ(b.known(compute(Op::floor_divide, {b.integer(-7), 2})), -4);
  EXPECT_EQ(b.known(compute(Op::remainder, {b.integer(-7), 3})), 2);
  EXPECT_EQ(b.known(b.ramp(Type::i32, 8) < 8), 1);
  EXPECT_THAT(b.definition(b.ramp(Type::i8, 4) < 3).data, ElementsAre(1, 1, 1, 0));
  EXPECT_EQ(select(b.integer(2) < 1, b.begin(), n), n);
  EXPECT_EQ(b.slice(b.splat(n, 8), 5, 1), n);
}

TEST(Builder, RefusesMisuse) {
  Builder b(find_target("host"));
  EXPECT_THROW(b.argument(0) + b.real(1, Type::f32), std::logic_error);
  Vec escaped;
  b.loop(b.end(), [&](Vec i) { escaped = i; });
  EXPECT_THROW(escaped + 1, std::logic_error);
}

TEST(Builder, HoistsOnlyWhatIsSafe) {
  const auto depths = [](const std::function<void(Builder&)>& before,
                         const std::function<void(Builder&)>& after) {
    const Kernel kernel = build(find_target("host"), [&](Builder& b) {
      b.loop(b.end(), [&](Vec i) {
        before(b);
        b.store(compute(Op::sqrt, {b.load(Type::f32, 1, element(b, 0, 0))}), element(b, 1, i));
        after(b);
      });
    });
    return loop_depths(kernel, Code::sqrt);
  };
  const auto nothing = [](Builder&) {};
  const auto forget = [](Builder& b) { b.forget_loads(); };
  const auto check = [](Builder& b) {
    b.branch(b.argument(2) < 0, [&] { b.fail(SINTER_KERNEL_BAD_INDEX, b.begin(), b.end()); });
  };
  EXPECT_THAT(depths(nothing, nothing), ElementsAre(0));
  EXPECT_THAT(depths(nothing, check), ElementsAre(0));
  EXPECT_THAT(depths(check, nothing), ElementsAre(1));
  EXPECT_THAT(depths(forget, nothing), ElementsAre(1));
  EXPECT_THAT(depths(nothing, forget), ElementsAre(1));
}

TEST(Builder, ALoopThatDoesNotRunLoadsNothing) {
  const Target host = find_target("host");
  const Kernel kernel = build(host, [](Builder& b) {
    b.loop(b.end(), [&](Vec i) { b.store(b.load(Type::i32, 1, element(b, 0, 0)), element(b, 0, i)); });
  });
  EXPECT_EQ(run(*load(kernel, host), {0}, -3), SINTER_KERNEL_OK);
}

TEST(Builder, DropsWhatNothingNeeds) {
  const Kernel kernel = build(find_target("host"), [](Builder& b) {
    const Variable sum = b.variable(b.integer(0));
    b.loop(b.end(), [&](Vec i) { b.set(sum, b.get(sum) + b.load(Type::i64, 1, element(b, 0, i))); });
  });
  EXPECT_EQ(to_string(kernel), "");
}

TEST(Kernel, CarriesVariablesThroughLoopsAndBranches) {
  const Target host = find_target("host");
  const Kernel kernel = build(host, [](Builder& b) {
    const Variable even = b.variable(b.integer(0));
    const Variable odd = b.variable(b.integer(100));
    b.loop(b.end(), [&](Vec i) {
      b.loop(i, [&](Vec j) {
        b.branch(
            equal(j & 1, 0), [&] { b.set(even, b.get(even) + j * 12); },
            [&] { b.set(odd, b.get(odd) + j * i); });
      });
    });
    b.store(b.get(even), element(b, 0, 0));
    b.store(b.get(odd), element(b, 0, 1));
  });
  std::int64_t sums[2];
  run(*load(kernel, host), {address_of(sums)}, 5);
  EXPECT_THAT(sums, ElementsAre((2 + 2) * 12, 100 + 2 + 3 + 4 + 12));
}

TEST(Kernel, PollsAndFails) {
  const Target host = find_target("host");
  const auto kernel =
      load(build(host,
                 [](Builder& b) {
                   b.loop(b.end(), [&](Vec i) {
                     b.poll(b.integer(10));
                     b.branch(equal(i, 7), [&] { b.fail(SINTER_KERNEL_BAD_INDEX, i, b.end()); });
                   });
                 }),
           host);
  sinter_worker worker = {.fuel = 25, .poll = [](sinter_worker*) { return 1; }};
  EXPECT_EQ(kernel->entry(nullptr, 0, 9, &worker), SINTER_KERNEL_STOPPED);
  EXPECT_EQ(worker.fuel, -5);
  worker.poll = [](sinter_worker*) { return 0; };
  EXPECT_EQ(kernel->entry(nullptr, 0, 9, &worker), SINTER_KERNEL_BAD_INDEX);
  EXPECT_THAT(worker.fault, ElementsAre(7, 9));
}

/// Copies the `count` elements before a guard page, contiguously and in reverse, and stores all the lanes
/// that it loaded. A negative `literal_count` leaves the count to the run.
void check_tails(const Target& target, Type type, int lanes, int literal_count) {
  const std::size_t bytes = size_of(type);
  const auto kernel =
      load(build(target,
                 [&](Builder& b) {
                   const Vec count = literal_count < 0 ? b.end() : b.integer(literal_count);
                   const Vec lane = b.ramp(Type::i32, lanes);
                   const Vec mask = lane < b.cast(count, Type::i32);
                   const Vec reversed = b.cast(count, Type::i32) - 1 - lane;
                   const Vec straight = b.load(type, lanes, element(b, 0, 0), mask);
                   b.store(straight, element(b, 1, 0), mask);
                   b.store(straight, element(b, 2, reversed), mask);
                   b.store(straight, element(b, 3, 0));
                   b.store(b.load(type, lanes, element(b, 0, reversed), mask), element(b, 3, lanes));
                   b.store(b.load(type, lanes, element(b, 0, 0), equal(count, lanes)), element(b, 1, 0),
                           equal(count, lanes));
                 }),
           target);
  const GuardedPage source;
  const GuardedPage copy;
  const GuardedPage mirror;
  for (int count = 0; count <= lanes; ++count) {
    if (literal_count >= 0 && count != literal_count) continue;
    const std::size_t size = count * bytes;
    std::iota(source.last(size), source.last(0), count);
    std::vector<std::uint8_t> expected(2 * bytes * lanes);
    std::uint8_t* backwards = &expected[lanes * bytes];
    std::memcpy(expected.data(), source.last(size), size);
    for (int i = 0; i < count; ++i) std::memcpy(backwards + i * bytes, source.last((i + 1) * bytes), bytes);
    std::vector<std::uint8_t> loaded(expected.size(), 0xff);
    run(*kernel,
        {address_of(source.last(size)), address_of(copy.last(size)), address_of(mirror.last(size)),
         address_of(loaded.data())},
        count);
    ASSERT_EQ(loaded, expected) << count;
    ASSERT_EQ(std::memcmp(copy.last(size), expected.data(), size), 0) << count;
    ASSERT_EQ(std::memcmp(mirror.last(size), backwards, size), 0) << count;
  }
}

TEST(Kernel, MaskedLanesTouchNoMemory) {
  for (const Target& target : runnable_targets()) {
    for (const auto& [type, lanes] :
         {std::pair{Type::u8, 16}, {Type::bf16, 8}, {Type::f32, 16}, {Type::f64, 2}, {Type::i32, 1}}) {
      SCOPED_TRACE(target.name + " " + std::string(name_of(type)));
      check_tails(target, type, lanes, -1);
      check_tails(target, type, lanes, lanes - 1);
    }
  }
}

TEST(Kernel, AnyNonzeroByteIsTrue) {
  const Target host = find_target("host");
  const Kernel kernel =
      build(host, [](Builder& b) { b.store(b.load(Type::boolean, 4, element(b, 0, 0)), element(b, 0, 0)); });
  std::uint8_t bytes[] = {0, 1, 2, 128};
  run(*load(kernel, host), {address_of(bytes)});
  EXPECT_THAT(bytes, ElementsAre(0, 1, 1, 1));
}

TEST(Kernel, LiteralsDoNotDependOnTheCallersFloatMode) {
  double result = 0;
  const sinter_tensor output = {&result, SINTER_F64};
  {
    const FloatMode as_with_fast_math(/*flush_subnormals=*/true);
    const Graph graph =
        parse_graph("sir 1\ngraph tiny\n%0: f32[] = literal(1e-45)\n%1: f64[] = cast(%0)\noutput %1\n");
    Context context;
    compile(graph, context).run(context, pointers_to({&output, 1}).data()).check();
  }
  EXPECT_EQ(result, 0x1p-149);
}

TEST(Kernel, DotAddsGroupsOfProducts) {
  const Target host = find_target("host");
  if (!host.has_bf16_dot || !host.has_int8_dot) GTEST_SKIP() << "this CPU lacks the instructions";
  const Kernel kernel = build(host, [](Builder& b) {
    const Vec bytes = b.dot(b.integer(5, Type::i32, 16), b.integer(200, Type::u8, 64), -b.ramp(Type::i8, 64));
    const Vec halves = b.dot(b.real(5, Type::f32, 16), b.real(0.5, Type::bf16, 32), b.ramp(Type::bf16, 32));
    b.store(b.slice(bytes, 1, 1), element(b, 0, 0));
    b.store(b.slice(halves, 1, 1), element(b, 1, 0));
  });
  std::int32_t integer = 0;
  float real = 0;
  run(*load(kernel, host), {address_of(&integer), address_of(&real)});
  EXPECT_EQ(integer, 5 - 200 * (4 + 5 + 6 + 7));
  EXPECT_EQ(real, 5 + 0.5 * (2 + 3));
}

/// A 6 by 64 tile of a matrix product with run-time strides, which polls between tiles.
void write_tile(Builder& b) {
  b.loop(b.end(), [&](Vec tile) {
    std::vector<Variable> sums(24);
    for (Variable& sum : sums) sum = b.variable(b.real(0, Type::f32, 16));
    b.loop(b.argument(3), [&](Vec k) {
      for (int i = 0; i < 24; ++i) {
        const Vec left = b.load(Type::f32, 1, element(b, 0, (tile * 6 + i / 4) * b.argument(4) + k));
        const Vec right = b.load(Type::f32, 16, element(b, 1, k * 64 + i % 4 * 16));
        b.set(sums[i], b.multiply_add(left, right, b.get(sums[i])));
      }
    });
    b.poll(b.argument(3));
    for (int i = 0; i < 24; ++i) {
      b.store(b.get(sums[i]), element(b, 2, (tile * 6 + i / 4) * b.argument(5) + i % 4 * 16));
    }
  });
}

TEST(Assembly, AHotLoopHoldsOnlyItsOwnWork) {
  const Target target = find_target("x86-64-v4");
  const std::string text = compile_kernel(build(target, write_tile), "tile", target, CodeForm::assembly);
  const std::size_t start = text.rfind("Inner Loop Header", text.find("vfmadd"));
  const std::string loop = text.substr(start, text.find("\tj", start) - start);
  // 24 products, 4 vectors, 6 broadcasts, two counters and a comparison.
  EXPECT_LE(std::ranges::count(loop, '\n'), 24 + 4 + 6 + 3 + 1) << text;
  EXPECT_THAT(loop, ContainsRegex("vbroadcastss\t\\(%r..?,%r..?,4\\)"));
  EXPECT_THAT(loop, HasSubstr("192(%"));
  EXPECT_THAT(loop, Not(HasSubstr("%rsp")));
}

TEST(Assembly, ASelectedProductIsMasked) {
  const Target target = find_target("x86-64-v4");
  const Kernel kernel = build(target, [](Builder& b) {
    const Vec x = b.load(Type::f32, 16, element(b, 0, 0));
    const Vec sum = b.load(Type::f32, 16, element(b, 1, 0));
    b.store(select(b.ramp(Type::i64, 16) < b.end(), b.multiply_add(x, x, sum), sum), element(b, 2, 0));
  });
  EXPECT_THAT(compile_kernel(kernel, "masked", target, CodeForm::assembly),
              ContainsRegex("vfmadd[^\n]*\\{%k"));
}

TEST(Target, KnowsTheLevelsAndListsThem) {
  EXPECT_EQ(find_target("x86-64").vector_bytes, 16);
  EXPECT_TRUE(find_target("x86-64-v2").has_rounding);
  EXPECT_EQ(find_target("x86-64-v3").vector_bytes, 32);
  EXPECT_TRUE(find_target("x86-64-v4").has_masks);
  EXPECT_FALSE(find_target("x86-64-v4").has_bf16_dot);
  EXPECT_TRUE(find_target("znver4").has_bf16_dot);
  EXPECT_TRUE(find_target("alderlake").has_int8_dot);
  EXPECT_NE(can_run(find_target("aarch64")), can_run(find_target("x86-64")));
  EXPECT_THAT([] { find_target("pentium9"); }, testing::ThrowsMessage<Error>(HasSubstr("x86-64-v3")));
}

}  // namespace
}  // namespace sinter::codegen::test
