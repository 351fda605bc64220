// The shapes and types that each kind of command needs, as command.h states them.
//
// Operators refuse bad models with messages of their own. This is the net beneath them: whatever an
// operator lets through, no backend sees a command that would make it read or write out of bounds.
#pragma once

#include "geometry/command.h"

namespace linnet {

bool follows_rules(const Command& command);

}  // namespace linnet
