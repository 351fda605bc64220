#include "backend/opencl/driver.h"

#include <dlfcn.h>

namespace linnet::opencl {
namespace {

// Linux, Android, Android with an older Mali, and macOS.
constexpr const char* kLibraries[] = {"libOpenCL.so.1", "libOpenCL.so", "libGLES_mali.so",
                                      "/System/Library/Frameworks/OpenCL.framework/OpenCL"};

template <typename Function>
bool find(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  return function != nullptr;
}

// The library stays loaded, because drivers start threads that outlive their last context.
Result<Driver> open_driver() {
  for (const char* name : kLibraries) {
    void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) continue;
    Driver functions{};
    bool complete = true;
#define LINNET_FIND(function) complete &= find(library, #function, functions.function);
    LINNET_OPENCL_FUNCTIONS(LINNET_FIND)
#undef LINNET_FIND
    if (complete) return functions;
  }
  return fail(ErrorCode::kDevice,
              "there is no OpenCL driver: {} cannot be loaded. Install the one for your GPU", kLibraries[0]);
}

const Result<Driver>& loaded_driver() {
  static const Result<Driver> loaded = open_driver();
  return loaded;
}

}  // namespace

Status load_driver() { return loaded_driver() ? Status() : loaded_driver().error(); }

const Driver& driver() { return *loaded_driver(); }

Status check(cl_int code, const char* action) {
  if (code == CL_SUCCESS) return {};
  const bool exhausted = code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_RESOURCES ||
                         code == CL_OUT_OF_HOST_MEMORY || code == CL_INVALID_BUFFER_SIZE;
  return fail(ErrorCode::kDevice, "OpenCL could not {}: {}error {}", action,
              exhausted ? "the device is out of memory or other resources, " : "", code);
}

}  // namespace linnet::opencl
