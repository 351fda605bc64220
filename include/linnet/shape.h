// The sizes of a tensor's axes, outermost first.
//
// A Shape is a plain value that never allocates, and is as thread-safe as a std::array.
#pragma once

#include <linnet/export.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>

namespace linnet {

inline constexpr int kMaxRank = 8;

// In a model's description of an input or output, a size that is not fixed.
inline constexpr int64_t kAnySize = -1;

class LINNET_API Shape {
 public:
  // The shape of a scalar.
  Shape() = default;
  // More than kMaxRank sizes make a shape that is not valid().
  Shape(std::initializer_list<int64_t> sizes) : Shape(std::span(sizes.begin(), sizes.size())) {}
  explicit Shape(std::span<const int64_t> sizes);

  int rank() const { return rank_; }
  int64_t operator[](int axis) const { return sizes_[static_cast<size_t>(axis)]; }
  int64_t& operator[](int axis) { return sizes_[static_cast<size_t>(axis)]; }
  const int64_t* begin() const { return sizes_.data(); }
  const int64_t* end() const { return sizes_.data() + rank_; }

  // Adds an innermost axis. Past kMaxRank, the shape stops being valid().
  void push_back(int64_t size);

  // Whether a tensor can have this shape: the rank fits, no size is negative, and the sizes other
  // than zero multiply to at most 2^48.
  bool valid() const;
  // The product of the sizes, or -1 if the shape is not valid().
  int64_t element_count() const;

  bool operator==(const Shape& other) const;

 private:
  std::array<int64_t, kMaxRank> sizes_{};
  int rank_ = 0;
  bool too_long_ = false;
};

}  // namespace linnet
