#pragma once

#include <string_view>

#include "sinter/dsl/ops/operand.h"

namespace sinter::ops {

/// The type of a sum of products: i32 for integers under 32 bits, else the type itself. Both factors have one
/// type, except that i8 and u8 mix.
constexpr Type product_type(Type type) { return is_integer(type) && size_of(type) < 4 ? Type::i32 : type; }

/// `sum(a * b)` over some axes of the broadcast product, in the `product_type` but with halves left as f32.
/// Every other contraction is views of its operands and then this.
Array sum_of_products(Array a, Array b, const Axes& axes, std::string_view operation);

Array matmul(Array a, Array b);
/// `x @ weight.T + bias`, with a weight of [out, in].
Array linear(Array x, Array weight, Array bias = {});
Array vecdot(Array a, Array b, int axis = -1);
Array outer(Array a, Array b);
/// NumPy's notation, with implicit results, ellipses and repeated labels. Operands contract left to right.
Array einsum(std::string_view equation, const Arrays& operands);

}  // namespace sinter::ops
