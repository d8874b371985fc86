#include "sinter/tests/backend/support/elementwise.h"

#include <cmath>
#include <cstdlib>
#include <limits>
#include <numbers>
#include <random>

#include "sinter/codegen/llvm/cpu.h"
#include "sinter/codegen/llvm/compile.h"
#include "sinter/codegen/loops/fold.h"

namespace sinter::codegen::test {
namespace {

[[maybe_unused]] const int kNoUsersCache = setenv("SINTER_CACHE_DIR", "", 1);

Bits wrap(Type type, Bits bits) { return stored_bits(type, static_cast<std::int64_t>(bits)); }

/// A third have any bits, a third are moderate, and a third have few digits, which makes ties.
Bits random_element(Type type, std::mt19937_64& random) {
  const Bits bits = random();
  const auto kind = random() % 3;
  if (kind == 0) return wrap(type, bits);
  if (!is_float(type)) return wrap(type, static_cast<std::int64_t>(bits) >> (random() % 64));
  const double fraction = std::ldexp(static_cast<double>(static_cast<std::int64_t>(bits)), -63);
  const double scale = std::ldexp(1.0, static_cast<int>(random() % 14) - 3);
  return from_real(type, (kind == 1 ? fraction : std::round(fraction * 4096) / 4096) * scale);
}

}  // namespace

const std::vector<Target>& runnable_targets() {
  static const std::vector<Target> targets = [] {
    std::vector<Target> runnable;
    for (const char* name : {"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"}) {
      if (Target target = find_target(name); can_run(target)) runnable.push_back(std::move(target));
    }
    return runnable.empty() ? std::vector{find_target("host")} : runnable;
  }();
  return targets;
}

const std::vector<Target>& testable_targets() {
  static const std::vector<Target> targets = [] {
    std::vector<Target> all = runnable_targets();
    if (has_emulator()) all.push_back(find_target("aarch64"));
    return all;
  }();
  return targets;
}

std::shared_ptr<const LoadedKernel> load(const Kernel& kernel, const Target& target) {
  const NamedKernel named = {&kernel, "test"};
  return load_kernels({&named, 1}, target)[0];
}

int run(const LoadedKernel& kernel, const std::vector<std::int64_t>& arguments, std::int64_t end) {
  sinter_worker worker = {.fuel = std::numeric_limits<std::int64_t>::max()};
  return kernel.entry(arguments.data(), 0, end, &worker);
}

Elementwise::Elementwise(const Target& target, Type type, int arity, int lanes, const Formula& formula)
    : type(type), lanes(lanes) {
  Builder builder(target);
  builder.loop(builder.end(), [&](Vec task) {
    int position = 0;
    const auto next_array = [&] { return Address{builder.argument(position++), task * lanes}; };
    std::vector<Vec> operands(arity);
    for (Vec& operand : operands) operand = builder.load(type, lanes, next_array());
    for (const Vec result : formula(builder, operands)) {
      result_types.push_back(result.type());
      builder.store(builder.splat(result, lanes), next_array());
    }
  });
  const Kernel code = std::move(builder).finish();
  if (can_run(target)) {
    kernel = load(code, target);
  } else {
    emulated = std::make_shared<Emulated>(compile_kernel(code, "kernel", target, CodeForm::object));
  }
}

std::vector<Column> Elementwise::operator()(std::span<const Column> inputs) const {
  const std::size_t count = inputs[0].size();
  std::vector<std::vector<std::byte>> arrays(inputs.size() + result_types.size());
  std::vector<std::int64_t> arguments;
  std::vector<sinter_tensor> tensors;
  for (auto& array : arrays) {
    array.resize(count * sizeof(Bits));
    arguments.push_back(address_of(array.data()));
    tensors.push_back({array.data(), SINTER_U8, 1, {std::ssize(array)}, {1}});
  }
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    for (std::size_t i = 0; i < count; ++i) store_element(type, &arrays[k][i * size_of(type)], inputs[k][i]);
  }
  const auto tasks = static_cast<std::int64_t>(count) / lanes;
  if (kernel) run(*kernel, arguments, tasks);
  if (emulated) emulated->run(tensors, tasks);
  std::vector<Column> results(result_types.size(), Column(count));
  for (std::size_t k = 0; k < results.size(); ++k) {
    const Type result = result_types[k];
    for (std::size_t i = 0; i < count; ++i) {
      results[k][i] = load_element(result, &arrays[inputs.size() + k][i * size_of(result)]);
    }
  }
  return results;
}

Column awkward_elements(Type type) {
  if (type == Type::boolean) return {0, 1};
  const int width = 8 * size_of(type);
  const Bits sign = Bits{1} << (width - 1);
  Column elements;
  if (!is_float(type)) {
    // The last few are next to ties when rounded to bf16 or f32.
    for (const Bits bits : std::initializer_list<Bits>{0, 1, 2, 3, 7, 8, 31, 32, 63, 64, 257, sign - 1, sign,
                                                       0x1010001, 0x1010000000000001, 0x1000001000000001}) {
      elements.insert(elements.end(), {wrap(type, bits), wrap(type, -bits)});
    }
    return elements;
  }
  const Bits infinity = highest_element(type);
  const Bits least_normal = infinity & -infinity;
  const Bits one = from_real(type, 1);
  elements = {
      0,       1, 3, least_normal - 1, least_normal, one - 1, one + 1, infinity - 1, infinity, infinity + 1,
      sign - 1};
  for (const double value : {1.0,
                             0.5,
                             1.5,
                             2.0,
                             2.5,
                             3.0,
                             0.1,
                             std::numbers::pi / 2,
                             127.5,
                             255.5,
                             65520.0,
                             0x1p-25,
                             0x1p23 - 0.5,
                             0x1p31,
                             0x1p32,
                             0x1p52 + 1,
                             0x1p63,
                             0x1p64,
                             1 + 0x1p-8 + 0x1p-40,
                             1 + 0x1p-11 + 0x1p-40}) {
    elements.push_back(from_real(type, value));
  }
  for (const Bits bits : Column(elements)) elements.push_back(bits | sign);
  return elements;
}

std::vector<Column> sample_operands(Type type, int arity, int random) {
  constexpr std::size_t kMaxCombinations = 8192;
  const Column awkward = awkward_elements(type);
  const auto combinations = static_cast<std::size_t>(std::pow(awkward.size(), arity));
  std::mt19937_64 generator(arity);
  std::vector<Column> columns(arity);
  for (std::size_t i = 0; i < std::min(combinations, kMaxCombinations); ++i) {
    std::size_t digits = combinations > kMaxCombinations ? generator() : i;
    for (Column& column : columns) {
      column.push_back(awkward[digits % awkward.size()]);
      digits /= awkward.size();
    }
  }
  for (int i = 0; i < random || columns[0].size() % 64 != 0; ++i) {
    for (Column& column : columns) column.push_back(random_element(type, generator));
  }
  return columns;
}

}  // namespace sinter::codegen::test
