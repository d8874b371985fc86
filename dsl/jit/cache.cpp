#include "sinter/dsl/jit/cache.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "sinter/codegen/graph/simplify.h"
#include "sinter/codegen/plan/compile.h"
#include "sinter/runtime/process.h"

namespace sinter::detail {
namespace {

constexpr int kListedVariants = 8;
constexpr int kTabledVariants = 1024;
/// After this many strided layouts of one trace, a program that takes any strides serves the rest.
constexpr int kStridePatterns = 4;

enum Stride : u8 { kOther = 1, kZero, kUnit };
constexpr StridePattern kAnyStrides = 0x5555;

using Variants = std::vector<std::shared_ptr<const Variant>>;

/// Guarded by `process::lock`. Dropping a variant may take that lock too, so it happens outside.
std::unordered_map<const Cache*, Variants>& table() {
  static auto* const table = new std::unordered_map<const Cache*, Variants>;
  return *table;
}

Stride classify(i64 stride) { return stride == 0 ? kZero : stride == 1 ? kUnit : kOther; }
Stride stride_in(StridePattern pattern, int axis) { return static_cast<Stride>((pattern >> (2 * axis)) & 3); }

StridePattern pattern_of(const sinter_tensor& tensor) {
  if (is_dense(tensor)) return 0;
  StridePattern pattern = 0;
  for (int axis = 0; axis < tensor.rank; ++axis) pattern |= classify(tensor.strides[axis]) << (2 * axis);
  return pattern;
}

bool is_all_dense(const Arguments& arguments) {
  return !arguments.has_views || std::all_of(arguments.tensors, arguments.tensors + arguments.tensor_count,
                                             [](const sinter_tensor* tensor) { return is_dense(*tensor); });
}

std::vector<StridePattern> patterns_of(const Arguments& arguments) {
  std::vector<StridePattern> patterns;
  for (int i = is_all_dense(arguments) ? arguments.tensor_count : 0; i < arguments.tensor_count; ++i) {
    patterns.push_back(pattern_of(*arguments.tensors[i]));
  }
  return patterns;
}

bool fits_pattern(StridePattern pattern, const sinter_tensor& tensor) {
  if (pattern == 0) return is_dense(tensor);
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if (tensor.shape[axis] > 1 && classify(tensor.strides[axis]) != stride_in(pattern, axis)) return false;
  }
  return true;
}

bool fits_strided(const Variant& variant, const Arguments& arguments) {
  if (variant.patterns.empty()) return false;
  for (int i = 0; i < arguments.tensor_count && !variant.takes_any_strides; ++i) {
    if (!fits_pattern(variant.patterns[i], *arguments.tensors[i])) return false;
  }
  return true;
}

/// Operands that have become the same tensor since the trace do no harm, unless one is the destination.
[[gnu::always_inline]] inline bool fits_aliases(const std::vector<int>& aliases, const Arguments& arguments) {
  const auto same = [&](int i, int j) {
    const sinter_tensor* a = arguments.tensors[i];
    const sinter_tensor* b = arguments.tensors[j];
    return a == b || (a->data == b->data && same_tensor(*a, *b));
  };
  for (int i = 1; i < std::ssize(aliases); ++i) {
    if ((aliases[i] != i && !same(i, aliases[i])) || (aliases[i] != 0 && same(i, 0))) return false;
  }
  return true;
}

[[gnu::always_inline]] inline bool fits_trace(const Traced& traced, const Arguments& arguments,
                                              const Recipe& recipe) {
  return traced.signature == recipe.signature && arguments.has_words(traced.words) &&
         fits_aliases(traced.aliases, arguments);
}

struct Guard {
  const Arguments& arguments;
  const Recipe& recipe;
  int context_key;
  bool dense = is_all_dense(arguments);

  [[gnu::always_inline]] bool operator()(const Variant& variant) const {
    return variant.context_key == context_key && fits_trace(*variant.traced, arguments, recipe) &&
           (dense ? variant.patterns.empty() : fits_strided(variant, arguments));
  }
};

codegen::Graph with_strides(const Traced& traced, const std::vector<StridePattern>& patterns) {
  codegen::Graph graph = traced.graph;
  for (std::size_t i = 0; i < graph.inputs.size() && !patterns.empty(); ++i) {
    codegen::Parameter& input = graph.inputs[i];
    const StridePattern pattern = patterns[traced.sources[i]];
    for (int axis = 0; pattern != 0 && axis < std::ssize(graph.nodes[input.node].shape); ++axis) {
      if (const Stride stride = stride_in(pattern, axis); stride != kOther) {
        input.strides.emplace_back(stride == kUnit ? 1 : 0);
        continue;
      }
      input.strides.push_back(codegen::IndexExpr::symbol(static_cast<int>(graph.symbols.size()), true));
      graph.symbols.push_back(input.name + "_stride" + std::to_string(axis));
    }
  }
  return graph;
}

}  // namespace

bool same_tensor(const sinter_tensor& a, const sinter_tensor& b) {
  return &a == &b || (a.data == b.data && a.data != nullptr && a.type == b.type && a.rank == b.rank &&
                      std::equal(a.shape, a.shape + a.rank, b.shape) &&
                      std::equal(a.strides, a.strides + a.rank, b.strides));
}

codegen::Graph graph_for(const Traced& traced, const Arguments& arguments) {
  return with_strides(traced, patterns_of(arguments));
}

codegen::Graph specialised_graph(const Traced& traced, const Arguments& arguments) {
  codegen::Graph graph = traced.graph;
  std::map<int, i64> extents;
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
    const sinter_tensor& tensor = *arguments.tensors[traced.sources[i]];
    const codegen::Shape& shape = graph.nodes[graph.inputs[i].node].shape;
    for (int axis = 0; axis < tensor.rank; ++axis) {
      if (const codegen::Atom* symbol = shape[axis].atom()) extents.emplace(symbol->id, tensor.shape[axis]);
    }
    if (!is_dense(tensor)) graph.inputs[i].strides.assign(tensor.strides, tensor.strides + tensor.rank);
  }
  return codegen::specialise(graph, extents);
}

/// The caller holds `process::lock`. A listed variant is shown without an owner.
template <class Visit>
void Cache::for_each_variant(Visit visit) const {
  for (const Variant* variant = first_; variant != nullptr; variant = variant->next) {
    if (visit(std::shared_ptr<const Variant>(std::shared_ptr<void>(), variant))) return;
  }
  const auto found = table().find(this);
  if (found == table().end()) return;
  for (const auto& variant : found->second) {
    if (visit(variant)) return;
  }
}

std::shared_ptr<const Traced> Cache::traced(const Arguments& arguments, const Recipe& recipe) const {
  std::shared_ptr<const Traced> known;
  {
    const auto lock = process::lock();
    for_each_variant([&](const auto& variant) {
      return fits_trace(*variant->traced, arguments, recipe) && (known = variant->traced);
    });
  }
  if (known) return known;
  auto traced = std::make_shared<Traced>(recipe.trace(recipe.subject, arguments));
  traced->signature = recipe.signature;
  traced->words.assign(arguments.words, arguments.words + arguments.word_count);
  return traced;
}

const Variant& Cache::find(const Arguments& arguments, const Recipe& recipe, Context& context,
                           const RunOptions* options, std::shared_ptr<const Variant>& keeper) {
  const Guard guard{arguments, recipe, context.compilation_key()};
  for (const Variant* variant = first_.load(std::memory_order_acquire); variant != nullptr;
       variant = variant->next) {
    // One that takes any strides is the last resort, after those in the table too.
    if (!variant->takes_any_strides && guard(*variant)) return *variant;
  }
  return find_slowly(arguments, recipe, context, options, keeper);
}

[[gnu::noinline]] const Variant& Cache::find_slowly(const Arguments& arguments, const Recipe& recipe,
                                                    Context& context, const RunOptions* options,
                                                    std::shared_ptr<const Variant>& keeper) {
  const Guard guard{arguments, recipe, context.compilation_key()};
  const auto look_up = [&] {
    for_each_variant([&](const auto& variant) {
      if (guard(*variant)) keeper = variant;
      return keeper && !keeper->takes_any_strides;
    });
    return keeper != nullptr;
  };
  if (const auto lock = process::lock(); look_up()) return *keeper;

  auto fresh = std::make_unique<Variant>(
      Variant{traced(arguments, recipe), guard.context_key, patterns_of(arguments)});
  int strided_layouts = 0;
  const char* reason = "first use";
  {
    const auto lock = process::lock();
    for_each_variant([&](const auto& variant) {
      const bool same_trace = variant->traced == fresh->traced;
      const bool same_context = variant->context_key == fresh->context_key;
      strided_layouts += same_trace && same_context && !variant->patterns.empty();
      reason = !same_trace ? "new types, aliasing or settings" : same_context ? "new layout" : "new context";
      return false;
    });
  }
  if (strided_layouts >= kStridePatterns && !guard.dense) {
    fresh->takes_any_strides = true;
    std::ranges::fill(fresh->patterns, kAnyStrides);
  }
  fresh->plan = codegen::compile(with_strides(*fresh->traced, fresh->patterns), context, options, reason);

  std::shared_ptr<const Variant> evicted;
  const auto lock = process::lock();
  if (look_up()) return *keeper;  // Another thread was quicker.
  int listed = 0;
  for (const Variant* variant = first_; variant != nullptr; variant = variant->next) ++listed;
  if (listed < kListedVariants && fresh->traced->constants.empty()) {
    fresh->next = first_;
    first_.store(fresh.get(), std::memory_order_release);
    return *fresh.release();
  }
  Variants& variants = table()[this];
  if (variants.size() == kTabledVariants) {
    evicted = std::move(variants.front());
    variants.erase(variants.begin());
  }
  return *(keeper = variants.emplace_back(std::move(fresh)));
}

void Cache::clear() {
  for (const Variant* variant = first_.exchange(nullptr); variant != nullptr;) {
    delete std::exchange(variant, variant->next);
  }
  const auto dropped = [this] {
    const auto lock = process::lock();
    return table().extract(this);
  }();
}

void forget_constant(i64 id) {
  Variants dropped;
  const auto lock = process::lock();
  for (auto& [cache, variants] : table()) {
    std::erase_if(variants, [&](const auto& variant) {
      return std::ranges::count(variant->traced->constants, id) > 0 && dropped.emplace_back(variant);
    });
  }
}

}  // namespace sinter::detail
