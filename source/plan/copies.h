// Removes the commands that a plan can do without.
#pragma once

#include "geometry/command_list.h"

namespace linnet {

// Drops the commands that no output depends on.
void remove_dead_commands(CommandList& list);

// Where a whole temporary is copied somewhere, has its producer write there instead: into the slice of a
// concatenation, the middle of a padded tensor, or the caller's output.
void remove_copies(CommandList& list);

}  // namespace linnet
