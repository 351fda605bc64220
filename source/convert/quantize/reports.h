// The parts of a result that the search does not need: each layer's noise, and the size and speed.
#pragma once

#include "convert/quantize/search.h"

namespace linnet {

Result<std::vector<LayerReport>> report_layers(const Study& study, Candidates& candidates,
                                               const Choice& choice, const Trials& trials);

// `quantized` is the module that the choice gives.
Result<std::vector<SignatureReport>> report_signatures(const Module& quantized, const Choice& choice,
                                                       const Trials& trials);

// Those of the constants and their scales. What several values share counts once.
uint64_t constant_bytes(const Module& module);

}  // namespace linnet
