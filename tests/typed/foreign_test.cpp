#include <dlpack/dlpack.h>

#include <Eigen/Core>

#include "support.h"

namespace sinter::test {
namespace {

TEST(View, BorrowsEigenMatrices) {
  Eigen::Matrix<float, 2, Eigen::Dynamic> matrix(2, 3);
  matrix << 1, 2, 3, 4, 5, 6;
  EXPECT_TYPE(view(matrix), float, 2, dyn);
  EXPECT_TRUE(holds(view(std::as_const(matrix)), {2, 3}, {1, 2, 3, 4, 5, 6}));
  view(matrix.row(1)).at(2) = 9;
  EXPECT_EQ(matrix(1, 2), 9);
}

TEST(View, BorrowsDLPackTensors) {
  std::array<float, 5> elements = {0, 1, 2, 3, 4};
  std::array<i64, 2> shape = {2, 2};
  std::array<i64, 2> strides = {1, 2};
  DLTensor tensor{elements.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data(), nullptr, sizeof(float)};
  EXPECT_TRUE(holds(view<float, dyn, 2>(tensor), {2, 2}, {1, 2, 3, 4}));
  tensor.strides = strides.data();
  EXPECT_TRUE(holds(view<const float, dyn, dyn>(tensor), {2, 2}, {1, 3, 2, 4}));
  EXPECT_ERROR((view<int, dyn, dyn>(tensor)), "not i32");
  EXPECT_ERROR((view<float, dyn>(tensor)), "rank 2");
  EXPECT_ERROR((view<float, 3, dyn>(tensor)), "does not match");
  tensor.device.device_type = kDLCUDA;
  EXPECT_ERROR((view<float, dyn, dyn>(tensor)), "not on the CPU");
}

}  // namespace
}  // namespace sinter::test
