// For the C functions that create a session.
#pragma once

#include <linnet/c_api.h>
#include <linnet/session.h>

namespace linnet::c_api {

// Null gives the defaults.
Result<SessionOptions> session_options(const linnet_session_options* given);

}  // namespace linnet::c_api
