// Tells the caller how far the quantizer has come, and lets the caller stop it.
#pragma once

#include <linnet/quantize.h>

#include <algorithm>

#include "base/status.h"

namespace linnet {

class Progress {
 public:
  explicit Progress(const QuantizeOptions& options) : options_(options) {}

  // The next `steps` steps lead to the point where that part of all the work is done.
  void begin(size_t steps, double end) {
    done_ = end_;
    end_ = end;
    stride_ = (end_ - done_) / static_cast<double>(std::max<size_t>(steps, 1));
  }

  Status step() {
    done_ = std::min(done_ + stride_, end_);
    if (options_.progress) options_.progress(done_);
    if (options_.should_cancel && options_.should_cancel())
      return fail(ErrorCode::kCancelled, "quantizing was cancelled");
    return {};
  }

 private:
  const QuantizeOptions& options_;
  double done_ = 0;
  double end_ = 0;
  double stride_ = 0;
};

}  // namespace linnet
