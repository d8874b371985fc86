// No two lines may share their types, because a compiler reports each failed instantiation once.

#include <sinter/sinter.h>

using namespace sinter;

// clang-format off
void mistakes(Tensor<float, 2, 3>& m, Tensor<float, 4>& v, Tensor<int, dyn>& ids, Tensor<double, 4>& d,
              View<float, dyn> a, View<float, dyn> b, View<const float, 4> frozen, Value<float, 4> traced) {
  m + v;                                   // error: sinter: shape mismatch
  matmul(m, m);                            // error: sinter: shape mismatch
  reshape<5>(v);                           // error: sinter: shape mismatch
  concat(m, v);                            // error: sinter: shape mismatch
  v = m * 2;                               // error: the ranks differ
  Tensor<float, 3, 2> other = m;           // error: the static extents differ
  m(0) = v;                                // error: does not broadcast to the left
  v += outer(v, v);                        // error: does not broadcast to the left
  v(0, 0);                                 // error: more subscripts than axes
  m.at(0);                                 // error: one index for each axis
  sum<2>(m);                               // error: an axis is out of range
  permute_dims<0, 0>(m);                   // error: an axis is out of range
  Tensor<float, dyn, dyn, 2> short_one(3); // error: one argument for each dynamic extent
  einsum<"ij,jk">(m);                      // error: einsum equation
  v + d;                                   // error: the element types differ
  d = v;                                   // error: the element types differ
  ids * 0.5;                               // error: a floating scalar cannot meet an integer tensor
  exp(ids);                                // error: expected floating-point elements
  take(v, v);                              // error: expected integer elements
  where(v, v, 0);                          // error: expected bool elements
  frozen = v;                              // error: const elements
  traced + v;                              // error: wrap it in constant
  v = traced;                              // error: a Value cannot be stored
  inout(Tensor<float, 9>());               // error: inout of a temporary
  view(std::vector<float>(3));             // error: deleted function
  view(Tensor<float, 3>());                // error: deleted function
  std::swap(a, b);                         // error: deleted function
  auto s = traced(0); std::swap(s, s);     // error: deleted function
  flip(v) = flip(v);                       // error: deleted
}
// clang-format on
