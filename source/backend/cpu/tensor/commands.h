// The rules of the commands that are not products. rules.cpp lists them.
#pragma once

#include "backend/cpu/step/site.h"

namespace linnet::cpu {

// A Copy or an Elementwise, with the chain of such commands that feeds it.
Status add_elementwise(const Site& site);
Status add_reduce(const Site& site);
Status add_softmax(const Site& site);
Status add_norm(const Site& site);
Status add_pool(const Site& site);
Status add_resize(const Site& site);
Status add_gather(const Site& site);
Status add_scatter(const Site& site);
Status add_attention(const Site& site);
Status add_recurrent(const Site& site);

bool can_sample(const Command& command);
Status add_sample(const Site& site);

// A Norm in the form that a GroupNorm has. add_norm passes it on unless its groups are rows in memory.
bool is_group_norm(const Command& command);
Status add_group_norm(const Site& site);

// Any elementwise program from one 8-bit tensor to another, as a table.
bool is_byte_function(const Command& command, const CommandList& list);
Status add_byte_table(const Site& site);
// For commands that have been fused into such a function, with floats between them.
Status add_fused_byte_table(const Site& site, const Command& fused, std::vector<int32_t> positions);

// The sum, difference or product of two 8-bit tensors.
bool is_byte_arithmetic(const Command& command, const CommandList& list);
Status add_byte_arithmetic(const Site& site);

// These go from 8 bits to 8 bits. A Reduce that is a mean counts as a pool.
bool is_byte_pool(const Command& command, const CommandList& list);
Status add_byte_pool(const Site& site);
bool is_byte_resize(const Command& command, const CommandList& list);
Status add_byte_resize(const Site& site);
bool is_byte_softmax(const Command& command, const CommandList& list);
Status add_byte_softmax(const Site& site);

}  // namespace linnet::cpu
