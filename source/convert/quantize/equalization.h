// Chooses the gains of channels.
//
// Gains that give every channel the same range make the most of an int8 tensor. But the weights that undo
// them then differ more in size, and are rounded more coarsely. So a few choices between the two are tried on
// an estimate of the noise in the layers that read the tensor.
#pragma once

#include "convert/quantize/study.h"

namespace linnet {

// Sets the gains of the study's encodings, from its statistics.
void equalize(Study& study);

}  // namespace linnet
