// Finds the commands next to a layer that its step can carry out as well.
//
// These functions only extend the Layer. The caller decides when it runs, and takes its commands.
#pragma once

#include "backend/cpu/dense/layer.h"
#include "backend/dataflow.h"

namespace linnet::cpu {

// A product of the input with one factor per image and channel, as squeeze-and-excitation blocks end.
void fuse_gate(const Dataflow& flow, Layer& layer);

// The additions, activation and PRelu that follow the layer.
void fuse_epilogue(const Dataflow& flow, Layer& layer);

// The mean over each image of the layer's output, if it can be taken at `time`. Others may read the output
// too.
void fuse_means(Dataflow& flow, int32_t time, Layer& layer);

// The command that is the only reader of the layer's output, if that is dense.
std::optional<int32_t> next_command(const Dataflow& flow, const Layer& layer);

// Whether two views have the same elements in the same places, whatever the strides of axes of size 1.
bool same_elements(const View& a, const View& b);

}  // namespace linnet::cpu
