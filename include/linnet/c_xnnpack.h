// The XNNPACK backend from C, in the library linnet::xnnpack. The rules of c_api.h hold here too.
#pragma once

#include <linnet/c_api.h>

#ifdef __cplusplus
extern "C" {
#endif

// The status is LINNET_DEVICE_ERROR if XNNPACK cannot run on this processor. Any thread may call this.
LINNET_API linnet_status linnet_backend_xnnpack(linnet_backend** backend);

#ifdef __cplusplus
}
#endif
