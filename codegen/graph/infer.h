#pragma once

#include "sinter/codegen/graph/graph_builder.h"
#include "sinter/codegen/graph/op_table.h"

namespace sinter::codegen {

/// The type and shape rules of the primitives: completes a node, throws, or adds requirements to the builder.
void infer(GraphBuilder& builder, Node& node, const Arrays& operands);

/// Throws an error that names the operation, unless `x` has one of the types.
void expect_type(std::string_view operation, Array x, Types types);
/// Likewise, unless the two have one type.
void expect_same_type(std::string_view operation, Array a, Array b);

/// For example `f32[n, 768]`.
std::string describe(Array x);

}  // namespace sinter::codegen
