// The 8-bit matrix kernel for Intel's Advanced Matrix Extensions.
//
// One instruction multiplies 16 rows by 16 columns over 64 inputs, at up to eight times the rate of VNNI. The
// kernel reads the rows and the panels of the avx512vnni one and gives the same bits, so a step picks
// whichever is faster for its shape.
#pragma once

#include "backend/cpu/kernels/integer/product.h"

namespace linnet::cpu {

struct AmxKernels {
  // Rows come in whole tiles of this many.
  static constexpr int kTileRows = 16;
  // A pitch is at most this, or a multiple of it.
  static constexpr int kTileDepth = 64;

  // As ProductKernels::multiply. The process must have been allowed to use the tile registers.
  void (*multiply)(const ByteRows& rows, const uint8_t* panels, const Sink& sink);
};

namespace amx {
extern const AmxKernels kAmxKernels;
}

}  // namespace linnet::cpu
