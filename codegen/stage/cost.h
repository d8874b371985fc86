// The cost model's ground floor: what instructions and bytes cost, in cycles of the target's `Machine`.
// Fusion prices whole stages with it, before they have register tiles; `estimate_cost` refines it for those.
#pragma once

#include "sinter/codegen/stage/stage.h"

namespace sinter::codegen {

/// Entering a nest and setting up its addresses.
constexpr double kStageCycles = 40;
/// An element that is found and moved on its own, in loads.
constexpr double kGatheredLoads = 2.5;

/// The instructions that an operation takes for each register. A division by a literal is a product.
double instructions_of(Op op, Type type, const Target& target, bool has_literal_divisor = false);
/// Likewise for an expression. The product that a sum fuses is free, and the steps of a fold count as one.
double instructions_of(const Stage& stage, ExprId id, const Target& target);
/// The size of the widest element that those instructions handle. A bool is as wide as what it compares.
int width_of(const Stage& stage, ExprId id);
/// Whether an operation is a long chain of instructions that wait for each other.
bool is_long_function(Op op);

/// Arithmetic and memory have ports of their own, so the lesser is mostly hidden behind the greater.
double overlapped(double a, double b);

/// The cycles for one point of the stage's domain, with its data in the first-level cache.
double cycles_per_point(const Stage& stage, const Pipeline& pipeline);
/// The wait for a reduction's large constants, which other kernels are likely to have pushed out of the
/// cache.
double cycles_for_constants(const Stage& stage, const Pipeline& pipeline);
/// Both together, at the typical extents.
double estimate_cycles(const Stage& stage, const Pipeline& pipeline);

}  // namespace sinter::codegen
