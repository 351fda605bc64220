// The C functions for OpenCL's devices and backend.
#include <linnet/c_opencl.h>
#include <linnet/opencl.h>

#include "c_api/bridge.h"

using namespace linnet;
using namespace linnet::c_api;

linnet_status linnet_opencl_device_count(size_t* count) {
  return call(__func__, {count}, [&]() -> Status {
    LINNET_ASSIGN(const std::vector<OpenClDevice> devices, opencl_devices());
    return store_count(devices.size(), count);
  });
}

linnet_status linnet_opencl_device_info(size_t device, linnet_device_info* info) {
  return call(__func__, {}, [&]() -> Status {
    LINNET_TRY(check_struct(info));
    LINNET_ASSIGN(const std::vector<OpenClDevice> devices, opencl_devices());
    LINNET_TRY(check_index(device, devices.size()));
    thread_local OpenClDevice kept;
    kept = devices[device];
    *info = {info->size,  kept.name.c_str(), kept.platform.c_str(), kept.driver_version.c_str(),
             kept.is_gpu, kept.memory_bytes};
    return {};
  });
}

linnet_status linnet_backend_opencl(size_t device, linnet_backend** backend) {
  return call(__func__, {backend}, [&] { return hand_over(opencl_backend({.device = device}), backend); });
}
