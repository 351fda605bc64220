// The C function for the XNNPACK backend.
#include <linnet/c_xnnpack.h>
#include <linnet/xnnpack.h>

#include "c_api/bridge.h"

linnet_status linnet_backend_xnnpack(linnet_backend** backend) {
  using namespace linnet::c_api;
  return call(__func__, {backend}, [&] { return hand_over(linnet::xnnpack_backend(), backend); });
}
