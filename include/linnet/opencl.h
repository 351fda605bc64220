// The OpenCL backend, in the library linnet::opencl.
//
// The driver is found while the program runs, so a program that links this starts where there is none.
// Any thread may call these functions. They copy their options and return values that the caller owns. The
// backend's handle is shared and kept alive like any other: see backend.h.
#pragma once

#include <linnet/backend.h>
#include <linnet/result.h>

#include <cstdint>
#include <string>
#include <vector>

namespace linnet {

// Later releases may append fields.
struct OpenClDevice {
  std::string name{};
  std::string platform{};
  std::string driver_version{};
  bool is_gpu = false;
  uint64_t memory_bytes = 0;
};

// This machine's devices, GPUs first. Fails with kDevice if there is no driver or no device.
LINNET_API Result<std::vector<OpenClDevice>> opencl_devices();

// Later releases may append fields, so set them by name.
struct OpenClOptions {
  // A position in opencl_devices().
  size_t device = 0;
  // The folder that keeps compiled programs between starts, for sessions that have no cache_dir of their
  // own. Without either, nothing is written.
  std::string cache_dir{};
};

// A backend for SessionOptions::backends. Its sessions share its programs and its copy of the weights.
LINNET_API Result<Backend> opencl_backend(const OpenClOptions& options = {});

}  // namespace linnet
