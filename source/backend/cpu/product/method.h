// Chooses, from kernels/list.h, how a layer's weights are packed and which kernel multiplies them.
//
// The format follows from the weights and the machine, never from the number of rows, so all of a model's
// plans share one packed form of each weight. The kernel may depend on the rows.
#pragma once

#include "backend/cpu/product/panels.h"

namespace linnet::cpu {

class Requantization;

// What a pixel of one group costs in the kernel for few filters, counted in multiply-adds of vectors.
int64_t dot_product_steps(const Layer& layer, int64_t lanes);

struct Method {
  // For a step that gives the kernel `rows` rows at a time, or more.
  Method(const Schedule& schedule, const Layer& layer, int64_t rows);
  // In panels of the layer's own type, whatever the weights are.
  static Method plain(const Machine& machine, const Layer& layer);

  // A layer of 8-bit inputs needs its requantization, whose terms start each panel.
  Result<PackedWeights> pack(Schedule& schedule, int32_t time, const Layer& layer,
                             const Requantization* requantization = nullptr) const;
  PanelLayout panels(const Layer& layer) const;
  // The scratch space that the kernel needs for itself.
  int64_t spare_bytes() const { return kernel->spare_bytes ? kernel->spare_bytes(shape) : 0; }

  bool has_few_filters() const { return kernel->weights == Number::kFewFilters; }
  // A rough cost of so many rows times so many channels.
  int64_t cycles(int64_t rows, int64_t channels) const;

  // The kernel that has the format.
  const ProductKernel* packer;
  const ProductKernel* kernel;
  // Whether `kernel` is the float32 one, and must be given panels that the format has widened.
  bool widens = false;
  PanelShape shape;

 private:
  Method(const Machine& machine, Number input, Number weights, const Layer& layer, int64_t rows,
         bool may_span_panels);
};

}  // namespace linnet::cpu
