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
  Traced (*trace)(const void* subject, const Arguments& arguments);
};

/// The routines are in a bounded table that all caches share. The first few are also listed here, where they
/// are found without a lock, and last as long as the cache. One that must go when a Constant does is not.
class Cache {
 public:
  /// Traces on a miss, or waits for the thread that does. The routine is valid for as long as `keeper` is.
  Routine& find(const Arguments& arguments, const Recipe& recipe, const Context& context,
                const RunOptions* options, std::shared_ptr<Routine>& keeper);
  /// Not a destructor, so that a static cache needs no guard and serves other threads during exit.
  void clear();

 private:
  Routine& find_slowly(const Arguments& arguments, const Recipe& recipe, const Context& context,
                       const RunOptions* options, std::shared_ptr<Routine>& keeper);
  std::shared_ptr<Routine> add(const Arguments& arguments, const Recipe& recipe, const Context& context);

  std::atomic<Routine*> first_ = nullptr;
};

void forget_constant(i64 id);

/// Whether two descriptors name the same elements in the same order.
bool same_tensor(const sinter_tensor& a, const sinter_tensor& b);

}  // namespace sinter::detail
