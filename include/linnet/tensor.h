// Tensors as callers pass and receive them: dense, with the last axis innermost.
//
// A TensorView borrows its elements and a Tensor owns them. Either may be read by many threads at once.
#pragma once

#include <linnet/data_type.h>
#include <linnet/result.h>
#include <linnet/shape.h>

#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

namespace linnet {

// Borrows the elements, which must outlive it, and owns the shape. Whatever receives a view checks
// that its bytes fit its type and shape.
class TensorView {
 public:
  TensorView() = default;
  TensorView(DataType type, std::span<const std::byte> bytes, const Shape& shape)
      : bytes_(bytes), shape_(shape), type_(type) {}
  template <typename T, size_t kExtent>
    requires Element<std::remove_const_t<T>>
  TensorView(std::span<T, kExtent> elements, const Shape& shape)
      : TensorView(kDataTypeOf<std::remove_const_t<T>>, std::as_bytes(elements), shape) {}

  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  std::span<const std::byte> bytes() const { return bytes_; }

  // The elements, or none if T is not their type.
  template <Element T>
  std::span<const T> as() const {
    if (type_ != kDataTypeOf<T>) return {};
    return {reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }

 private:
  std::span<const std::byte> bytes_;
  Shape shape_{0};
  DataType type_ = DataType::kFloat32;
};

// A TensorView whose elements may be written.
class MutableTensorView : public TensorView {
 public:
  MutableTensorView() = default;
  MutableTensorView(DataType type, std::span<std::byte> bytes, const Shape& shape)
      : TensorView(type, bytes, shape) {}
  template <Element T, size_t kExtent>
    requires(!std::is_const_v<T>)
  MutableTensorView(std::span<T, kExtent> elements, const Shape& shape) : TensorView(elements, shape) {}

  std::span<std::byte> bytes() const { return writable(TensorView::bytes()); }

  template <Element T>
  std::span<T> as() const {
    return writable(TensorView::as<T>());
  }

 private:
  template <typename T>
  static std::span<T> writable(std::span<const T> elements) {
    return {const_cast<T*>(elements.data()), elements.size()};
  }
};

// Owns its elements. It moves but does not copy, because a copy can fail: use copy_of.
class LINNET_API Tensor {
 public:
  static Result<Tensor> zeros(DataType type, const Shape& shape);
  static Result<Tensor> copy_of(const TensorView& view);

  // `other` is left empty.
  Tensor(Tensor&& other) noexcept
      : memory_(std::move(other.memory_)), view_(std::exchange(other.view_, {})) {}
  Tensor& operator=(Tensor&& other) noexcept {
    memory_ = std::move(other.memory_);
    view_ = std::exchange(other.view_, {});
    return *this;
  }

  DataType type() const { return view_.type(); }
  const Shape& shape() const { return view_.shape(); }
  std::span<std::byte> bytes() { return view_.bytes(); }
  std::span<const std::byte> bytes() const { return view_.bytes(); }

  // The elements, or none if T is not their type.
  template <Element T>
  std::span<T> as() {
    return view_.as<T>();
  }
  template <Element T>
  std::span<const T> as() const {
    return view_.as<T>();
  }

  operator TensorView() const { return view_; }
  operator MutableTensorView() { return view_; }

 private:
  struct LINNET_API Free {
    void operator()(std::byte* memory) const;
  };

  Tensor() = default;

  std::unique_ptr<std::byte, Free> memory_;
  MutableTensorView view_;
};

}  // namespace linnet
