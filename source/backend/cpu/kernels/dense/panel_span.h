// For the kernels that take several of the matrix kernel's panels at once. Only kernel files may include this
// header.
#pragma once

#include "backend/cpu/kernels/product.h"
#include "backend/cpu/simd/vec.h"

namespace linnet::cpu {
namespace {

// Neighbouring panels. As PanelLayout has them, the first are the widest, and any others a vector narrower.
struct PanelSpan {
  static constexpr int kWidest = kMostPanelVectors * kLanes;

  LINNET_INLINE constexpr explicit PanelSpan(int vectors)
      : panels((vectors + kMostPanelVectors - 1) / kMostPanelVectors),
        wide_panels(vectors - panels * (kMostPanelVectors - 1)) {}

  LINNET_INLINE constexpr int width(int panel) const {
    return panel < wide_panels ? kWidest : kWidest - kLanes;
  }
  LINNET_INLINE constexpr int column(int panel) const {
    return panel * kWidest - larger(panel - wide_panels, 0) * kLanes;
  }

  int panels;
  int wide_panels;
};

LINNET_INLINE const float* pixel_inputs(const Product& product, uint32_t pixel) {
  const auto line = static_cast<uint32_t>(product.line_pixels);
  return product.floats() + pixel / line * product.line_stride + pixel % line * product.input_stride;
}

}  // namespace
}  // namespace linnet::cpu
