// Times lists of commands on one thread of the CPU backend, at each instruction set that the machine has, and
// reports each as a share of what this machine was measured to do at best.
#pragma once

#include <functional>
#include <string>

#include "geometry/command_list.h"

namespace linnet::bench {

// What limits a kernel.
enum class Roof {
  kMultiplyAdds,  // Independent float multiply-adds in registers. Integer kernels can pass 100% of it.
  kBandwidth,     // Reading as many bytes as the inputs and weights have, and writing as many as the outputs.
};

// Registers NAME/ISA. Returns true, so that a file can call it in a static initialiser.
bool add_benchmark(const std::string& name, Roof roof, const std::function<void(CommandList&)>& build);

// Dense views of new buffers. Inputs and weights hold seeded numbers.
View input(CommandList& list, const Shape& shape, ElementType type = {});
View output(CommandList& list, const Shape& shape, ElementType type = {});
View weights(CommandList& list, const Shape& shape, ElementType type = {});

}  // namespace linnet::bench
