// Runs the float model on the calibration samples, and completes the study from what its tensors hold.
//
// The first sample gives the shapes, and so where channels are. A pass over all samples then finds their
// ranges, for the gains and the int8 types. A second one finds what each layer's filters meet, to round its
// weights.
#pragma once

#include "convert/quantize/probe.h"
#include "convert/quantize/study.h"

namespace linnet {

// The steps of progress that `calibrate` takes.
size_t calibration_steps(const Study& study, const Samples& samples);

Status calibrate(Study& study, const Trials& trials, Progress& progress);

}  // namespace linnet
