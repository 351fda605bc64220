// The OpenCL backend from C, in the library linnet::opencl. The rules of c_api.h hold here too.
//
// The driver is found while the program runs. Any thread may call these functions.
#pragma once

#include <linnet/c_api.h>

#ifdef __cplusplus
extern "C" {
#endif

// The texts live until the calling thread's next linnet_opencl_device_info.
typedef struct linnet_device_info {
  size_t size;
  const char* name;
  const char* platform;
  const char* driver_version;
  bool is_gpu;
  uint64_t memory_bytes;
} linnet_device_info;

// GPUs come first. Without a driver or a device, the status is LINNET_DEVICE_ERROR.
LINNET_API linnet_status linnet_opencl_device_count(size_t* count);
LINNET_API linnet_status linnet_opencl_device_info(size_t device, linnet_device_info* info);

// A backend on one of those devices. Its sessions share its programs and its copy of the weights.
LINNET_API linnet_status linnet_backend_opencl(size_t device, linnet_backend** backend);

#ifdef __cplusplus
}
#endif
