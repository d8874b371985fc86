// The programs of one assignment or one jit function, and the guards that choose between them.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "sinter/codegen/graph/graph.h"
#include "sinter/dsl/jit/arguments.h"
#include "sinter/runtime/plan.h"

namespace sinter::detail {

/// One trace, with row-major inputs.
struct Traced {
  codegen::Graph graph;
  std::vector<int> sources;  ///< For each input, its argument.
  /// For each argument of an assignment, the first that is the same tensor. The destination is argument 0.
  std::vector<int> aliases;
  std::vector<i64> constants;           ///< The ids of the Constants among the arguments.
  std::shared_ptr<const void> results;  ///< What a jit function returned, for its structure.
  const void* signature = nullptr;
  std::vector<i64> words;
};

/// How to trace a call for which there is no program yet.
struct Recipe {
  const void* signature;  ///< Stands for the static types of the arguments.
  const void* subject;
  Traced (*trace)(const void* subject, const Arguments& arguments);
};

/// For each axis, two bits that say whether its stride is 0, 1 or anything else. Zero means row-major.
using StridePattern = u16;

/// A trace compiled for one kind of context and one layout of the arguments.
struct Variant {
  std::shared_ptr<const Traced> traced;
  int context_key = 0;
  std::vector<StridePattern> patterns;  ///< For each argument; none if they are all row-major.
  bool takes_any_strides = false;
  Plan plan;
  const Variant* next = nullptr;
};

/// The first few variants are found without a lock, and last as long as the cache. Any more, and those that
/// must go when a Constant does, are in a bounded table that all caches share.
class Cache {
 public:
  /// Compiles on a miss. The variant is valid for as long as `keeper` is.
  const Variant& find(const Arguments& arguments, const Recipe& recipe, Context& context,
                      const RunOptions* options, std::shared_ptr<const Variant>& keeper);
  /// Traces if no variant has yet.
  std::shared_ptr<const Traced> traced(const Arguments& arguments, const Recipe& recipe) const;
  /// Not a destructor, so that a static cache needs no guard and serves other threads during exit.
  void clear();

 private:
  const Variant& find_slowly(const Arguments& arguments, const Recipe& recipe, Context& context,
                             const RunOptions* options, std::shared_ptr<const Variant>& keeper);
  template <class Visit>
  void for_each_variant(Visit visit) const;

  std::atomic<const Variant*> first_ = nullptr;
};

void forget_constant(i64 id);

/// Whether two descriptors name the same elements in the same order.
bool same_tensor(const sinter_tensor& a, const sinter_tensor& b);
/// The graph of the variant that these arguments would get.
codegen::Graph graph_for(const Traced& traced, const Arguments& arguments);
/// The same with every extent and stride fixed.
codegen::Graph specialised_graph(const Traced& traced, const Arguments& arguments);

}  // namespace sinter::detail
