// For the C functions of the libraries that are built with exceptions, none of which may reach C.
#pragma once

#include <exception>
#include <new>

#include "c_api/bridge.h"

namespace linnet::c_api {

inline linnet_status guarded_call(const char* function, std::initializer_list<Required> required,
                                  FunctionRef<Status()> body) {
  return call(function, required, [&]() -> Status {
    try {
      return body();
    } catch (const std::bad_alloc&) {
      return fail(ErrorCode::kOutOfMemory, "out of memory");
    } catch (const std::exception& error) {
      return fail(ErrorCode::kInvalidArgument, "{}", error.what());
    }
  });
}

}  // namespace linnet::c_api
