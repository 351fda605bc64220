// Finds the int8 tensors whose channels can have gains, and which of them must have the same ones.
//
// A layer can give its result any gains, and can undo any in its input. A pool, a ReLU or a sum passes them
// on, so its tensors form a group. Any other node in integers rules out gains for the groups that it touches.
#pragma once

#include "convert/quantize/study.h"

namespace linnet {

struct ValuePlace {
  size_t graph = 0;
  ValueId value = kNoValue;
};

struct ChannelGroup {
  std::vector<ValuePlace> values{};
  // Positions of the weight sets whose layers read those.
  std::vector<size_t> readers{};
};

// For each value of a graph, how many axes follow its channels, or kNoChannels. It needs the study's shapes.
std::vector<int> find_channel_axes(const Study& study, size_t graph);

// It needs statistics along those axes too.
std::vector<ChannelGroup> find_channel_groups(const Study& study);

// Whether f(gain x) is gain f(x) for the activation of that name, with the node's alpha and beta.
bool commutes_with_gains(std::string_view activation, const Node& node);

}  // namespace linnet
