// The untyped half of an assignment.
#pragma once

#include "sinter/dsl/engine/cache.h"
#include "sinter/dsl/engine/part.h"
#include "sinter/dsl/engine/storage.h"

namespace sinter::detail {

/// What is the same in every run of one assignment statement.
struct Assignment {
  Type type;
  Extents extents;  ///< The destination's static ones.
  bool resizes;     ///< Otherwise the destination keeps its shape, and is updated in place.
  Room room;        ///< For the destination and the operands, but not for those of named expressions.
  Cache* cache;
  void (*gather)(const void* expression, Arguments& arguments);
  Array (*lower)(const void* expression, Inputs& inputs);
};

/// One run of it.
struct Statement {
  const Assignment& assignment;
  const void* expression;
  bool is_last_use;  ///< Of the expression, whose values then need not be kept.
  const sinter_tensor& destination;
  const Memory* memory;  ///< The destination's, if it is or views a Tensor.
  Elements* resizable;   ///< The Tensor's, if the assignment resizes.

  /// The destination is argument 0, and the operands follow.
  void start_gathering(Arguments& arguments) const {
    arguments.add_tensor(destination);
    arguments.has_views = !assignment.resizes;
    arguments.is_last_use = is_last_use;
  }
};

/// For an expression without named operands, which the caller has gathered behind the destination.
void run_statement(const Statement& statement, const Arguments& arguments);
/// For any.
void gather_and_run(const Statement& statement);

codegen::Graph statement_graph(const Statement& statement);

/// Copies without compiling anything if both are dense and have one shape.
bool try_copy(const sinter_tensor& source, const sinter_tensor& destination, const Memory* memory);

}  // namespace sinter::detail
