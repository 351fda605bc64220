#include <linnet/version.h>

const char* linnet_version() { return LINNET_VERSION; }
