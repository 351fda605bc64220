// Which release of Linnet this is, for C and C++.
#pragma once

#include <linnet/export.h>

// The release of these headers. The number is major * 10000 + minor * 100 + patch.
#define LINNET_VERSION "0.1.0"
#define LINNET_VERSION_NUMBER 100

#ifdef __cplusplus
extern "C" {
#endif

// The release of the library that is linked, which may be a later one. The text is static, and any thread may
// ask.
LINNET_API const char* linnet_version(void);

#ifdef __cplusplus
}
#endif
