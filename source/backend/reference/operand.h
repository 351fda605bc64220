// A command's views joined to their memory, so that elements are read and written by their coordinates.
#pragma once

#include "backend/reference/scalar.h"
#include "geometry/command.h"

namespace linnet::reference {

// Coordinates, outermost first. Those past a view's rank are ignored.
using Index = std::array<int64_t, kMaxRank>;

// Steps `index` to the next element of `shape` in row-major order. After the last, it returns false.
bool advance(Index& index, const Shape& shape);

class Operand {
 public:
  Operand(const View& view, std::byte* const* buffers)
      : view_(view), data_(view.present() ? buffers[view.buffer] : nullptr) {}

  const View& view() const { return view_; }
  bool present() const { return view_.present(); }
  int64_t size(int axis) const { return view_.size(axis); }
  DataType compute_type() const { return view_.type.compute_type(); }

  // Where an element lies in the buffer, counted in elements.
  int64_t position(const Index& index) const {
    int64_t result = view_.offset;
    for (int axis = 0; axis < view_.rank(); ++axis) result += index[axis] * view_.strides[axis];
    return result;
  }

  // The number that an element stands for, in its compute type.
  Scalar load(const Index& index) const;
  double real(const Index& index) const { return real_at(position(index)); }
  double real_at(int64_t position) const;
  int64_t integer_at(int64_t position) const;
  // `otherwise` if the operand is left out.
  double real_or(const Index& index, double otherwise) const { return present() ? real(index) : otherwise; }

  // Converts to the compute type, and from that to the stored type.
  void store(const Index& index, const Scalar& value) const;
  void store(const Index& index, double value) const { store(index, Scalar::of_real(value)); }

  // Copies the bits of `count` elements of `source`, which has the same stored type, along the last axes.
  void move(const Index& index, const Operand& source, const Index& source_index, int64_t count = 1) const;

 private:
  const View& view_;
  std::byte* data_;
};

// All that one run of a command has to work with.
struct Operands {
  Operand input(size_t position = 0) const { return {command.inputs[position], buffers}; }
  Operand output(size_t position = 0) const { return {command.outputs[position], buffers}; }
  template <typename T>
  T* scratch_as() const {
    return reinterpret_cast<T*>(scratch);
  }

  const Command& command;
  std::byte* const* buffers;
  std::byte* scratch;
};

}  // namespace linnet::reference
