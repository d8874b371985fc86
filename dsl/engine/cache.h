// The routines of one assignment or one jit function, and the guards that choose between them.
#pragma once

#include <atomic>
#include <memory>

#include "sinter/dsl/engine/routine.h"

namespace sinter::detail {

/// How to trace a call for which there is no routine yet.
struct Recipe {
  const void* signature;  ///< Stands for the static types of the arguments.
  const void* subject;
  /// If it `may_guess`, it may take some numbers as literals.
  Traced (*trace)(const void* subject, const Arguments& arguments, bool may_guess);
};

/// Whether two descriptors name the same elements in the same order.
inline bool same_tensor(const sinter_tensor& a, const sinter_tensor& b) {
  if (a.data != b.data || a.type != b.type || a.rank != b.rank) return false;
  for (int axis = 0; axis < a.rank; ++axis) {
    if (a.shape[axis] != b.shape[axis] || a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

/// Operands that have become the same tensor since the trace do no harm, unless one is the destination.
[[gnu::always_inline]] inline bool fits_aliases(const Traced& traced, const Arguments& arguments) {
  const sinter_tensor* const* tensors = arguments.tensors;
  for (const auto& [i, first] : traced.aliases) {
    if (first != i && !same_tensor(*tensors[i], *tensors[first])) return false;
    if (first != 0 && same_tensor(*tensors[i], *tensors[0]) && tensors[0]->data != nullptr) return false;
  }
  return true;
}

[[gnu::always_inline]] inline bool fits_trace(const Traced& traced, const Arguments& arguments,
                                              const Recipe& recipe) {
  if (traced.signature != recipe.signature || !arguments.has_words(traced.words)) return false;
  for (const auto& [argument, value] : traced.literals) {
    if (arguments.integer(argument) != value) return false;
  }
  return fits_aliases(traced, arguments);
}

struct Call {
  const Arguments& arguments;
  const Recipe& recipe;
  int context_key;
  bool dense = is_all_dense(arguments);

  [[nodiscard, gnu::always_inline]] bool fits(const RoutineKey& key) const {
    return key.context_key == context_key && dense == key.patterns.empty() &&
           fits_trace(*key.traced, arguments, recipe) &&
           (dense || key.takes_any_strides || fits_patterns(key.patterns, arguments));
  }
};

/// The routines are in a bounded table that all caches share. The first few are also listed here, where they
/// are found without a lock, and last as long as the cache. One that must go when a Constant does is not.
class Cache {
 public:
  /// Traces on a miss, or waits for the thread that does. The routine is valid for as long as `keeper` is.
  [[gnu::always_inline]] Routine& find(const Arguments& arguments, const Recipe& recipe,
                                       const Context& context, const RunOptions* options,
                                       std::shared_ptr<Routine>& keeper) {
    const Call call{arguments, recipe, context.compilation_key()};
    for (Routine* routine = first_.load(std::memory_order_acquire); routine != nullptr;
         routine = routine->next) {
      if (call.fits(routine->key) && !routine->key.takes_any_strides) return *routine;
    }
    return find_slowly(arguments, recipe, context, options, keeper);
  }
  /// Not a destructor, so that a static cache needs no guard and serves other threads during exit.
  void clear();

 private:
  Routine& find_slowly(const Arguments& arguments, const Recipe& recipe, const Context& context,
                       const RunOptions* options, std::shared_ptr<Routine>& keeper);
  std::shared_ptr<Routine> add(const Arguments& arguments, const Recipe& recipe, const Context& context);

  std::atomic<Routine*> first_ = nullptr;
};

void forget_constant(i64 id);

}  // namespace sinter::detail
