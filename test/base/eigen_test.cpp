#include <gtest/gtest.h>
#include <linnet/eigen.h>

namespace linnet {
namespace {

template <typename Matrix>
concept ViewsAsTensor = requires(Matrix&& matrix) { as_tensor(std::forward<Matrix>(matrix)); };

static_assert(ViewsAsTensor<RowMajorMatrix<float>&> && ViewsAsTensor<const Eigen::Vector3i&>);
static_assert(!ViewsAsTensor<Eigen::MatrixXf&>, "its elements lie in another order");
static_assert(!ViewsAsTensor<RowMajorMatrix<float>>, "the view would dangle");

TEST(Eigen, MapsShareATensorsElements) {
  Tensor tensor = *Tensor::zeros(DataType::kFloat32, {2, 2, 3});
  as_mutable_matrix<float>(tensor)(1, 2) = 7;
  EXPECT_EQ(tensor.as<float>()[5], 7);
  const auto matrix = as_matrix<float>(tensor);
  EXPECT_EQ(matrix.rows(), 4);
  EXPECT_EQ(matrix.cols(), 3);
  EXPECT_EQ(as_matrix<int32_t>(tensor).size(), 0);
}

TEST(Eigen, TensorsShareAMatrixsElements) {
  RowMajorMatrix<double> matrix(2, 3);
  EXPECT_EQ(as_tensor(matrix).shape(), Shape({2, 3}));
  EXPECT_EQ(as_tensor(matrix).as<double>().data(), matrix.data());
  const Eigen::VectorXf vector(5);
  EXPECT_EQ(as_tensor(vector).shape(), Shape({5}));
}

}  // namespace
}  // namespace linnet
