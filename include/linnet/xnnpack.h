// The XNNPACK backend, in the library linnet::xnnpack.
//
// The handle is shared and kept alive like any Backend: see backend.h.
#pragma once

#include <linnet/backend.h>
#include <linnet/result.h>

namespace linnet {

// A backend for SessionOptions::backends. Fails with kDevice if XNNPACK cannot run on this processor.
// Any thread may call this.
LINNET_API Result<Backend> xnnpack_backend();

}  // namespace linnet
