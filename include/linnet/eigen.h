// Tensors as Eigen maps, and Eigen matrices as tensors, without copying.
//
// Only this header needs Eigen (3.4 or later), and linnet.h does not include it. Each result borrows the
// elements of its argument, and is valid and thread-safe for as long as they are.
#pragma once

#include <linnet/tensor.h>

#include <Eigen/Core>

namespace linnet {

// The matrix type whose elements lie in a tensor's order.
template <Element T>
using RowMajorMatrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// A column for each index of the last axis, and a row for each of the others. Empty if T is not the
// tensor's type, or its bytes do not fit its shape.
template <Element T>
Eigen::Map<const RowMajorMatrix<T>> as_matrix(const TensorView& tensor) {
  const std::span<const T> elements = tensor.as<T>();
  const Shape& shape = tensor.shape();
  const auto count = static_cast<Eigen::Index>(elements.size());
  if (count == 0 || count != shape.element_count()) return {nullptr, 0, 0};
  const Eigen::Index columns = shape.rank() == 0 ? 1 : shape[shape.rank() - 1];
  return {elements.data(), count / columns, columns};
}

template <Element T>
Eigen::Map<RowMajorMatrix<T>> as_mutable_matrix(const MutableTensorView& tensor) {
  const auto matrix = as_matrix<T>(tensor);
  return {tensor.as<T>().data(), matrix.rows(), matrix.cols()};
}

// A row-major matrix or array as [rows, columns], or a vector as [size]. Column-major matrices do not
// compile, because their elements lie in another order.
template <typename Derived>
  requires(bool(Derived::IsRowMajor) || bool(Derived::IsVectorAtCompileTime))
TensorView as_tensor(const Eigen::PlainObjectBase<Derived>& matrix) {
  const std::span elements(matrix.data(), static_cast<size_t>(matrix.size()));
  return {elements,
          Derived::IsVectorAtCompileTime ? Shape{matrix.size()} : Shape{matrix.rows(), matrix.cols()}};
}

// The view would outlive a temporary's elements.
template <typename Derived>
void as_tensor(const Eigen::PlainObjectBase<Derived>&& matrix) = delete;

}  // namespace linnet
