// The OpenCL backend: a run of commands becomes one step, within which values stay on the device.
#pragma once

#include "backend/opencl/device.h"
#include "backend/opencl/kernels.h"

namespace linnet::opencl {

// Tests and benchmarks may give another `writer`, which is asked for the kernel of each command.
Backend make_backend(std::shared_ptr<Device> device, std::string cache_dir,
                     KernelWriter writer = write_kernel);

}  // namespace linnet::opencl
