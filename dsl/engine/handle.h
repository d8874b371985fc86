// The variables of a trace. They behave as the Tensors and Views of the same code would, if it ran plainly.
#pragma once

#include <functional>
#include <memory>

#include "sinter/dsl/engine/trace.h"

namespace sinter::detail {

/// A variable that holds a node of one trace. Copying and assigning pass the node, as they pass a Tensor's
/// elements.
class Handle {
 public:
  /// Where in a larger array a slice lies.
  struct Region {
    std::function<Array(Array whole)> read;
    std::function<Array(Array whole, Array values)>
        write;  ///< Null if assigning makes it a variable instead.
  };

  Handle();
  explicit Handle(Array array);
  Handle(const Handle& other);
  /// A slice: it shows the region as it is at each moment, and writes to it.
  Handle(const Handle& whole, Region region);
  /// A second name for the same variable.
  Handle(std::in_place_t /*tag*/, const Handle& other) : variable_(other.variable_) {}
  Handle& operator=(const Handle& other);
  ~Handle() = default;

  /// Throws outside its trace.
  [[nodiscard]] Array get() const;
  void set(Array array) const;
  /// Exchanges the nodes. The slices of both can no longer be used, because Views would go with the elements.
  void swap(Handle& other);
  /// Makes a slice a variable of its own.
  void detach() const;

  // For the parameters of a jit function.

  /// Has the trace note when this input is read and written.
  void stand_for_input(int input) const;
  /// Makes this show the caller's variable, as a reference would.
  void stand_for(const Handle& argument, Extents its_extents, Extents own_extents) const;
  /// From now on a write throws, because the argument at that position is no inout.
  void forbid_writes(int position) const;
  /// Tells variables apart.
  [[nodiscard]] const void* identity() const { return variable_.get(); }

 private:
  struct Variable;

  std::shared_ptr<Variable> variable_;
};

[[noreturn]] void throw_not_inout(int position);

}  // namespace sinter::detail
