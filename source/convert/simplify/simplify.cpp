#include "convert/simplify/simplify.h"

namespace linnet {

Status simplify(Module& /*module*/) { return {}; }

}  // namespace linnet
