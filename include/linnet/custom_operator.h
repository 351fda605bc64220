// An operator that the application supplies, for a custom node in either source format.
//
// A session copies the functions, and calls them only from the thread that is running it. What they are
// passed is valid only during the call. They must not throw.
#pragma once

#include <linnet/tensor.h>

#include <functional>
#include <span>
#include <string>

namespace linnet {

struct CustomOperator {
  // A TFLite node's custom code, or an ONNX node's "domain.OpType".
  std::string name{};

  // Sets the shape of each output. Called once for each new set of input shapes. `options` holds a
  // TFLite node's custom options, or an ONNX node's attributes as a FlexBuffer map.
  std::function<Status(std::span<const std::byte> options, std::span<const Shape> inputs,
                       std::span<Shape> outputs)>
      shapes{};

  // Fills the outputs, whose types are those that the model declares.
  std::function<Status(std::span<const std::byte> options, std::span<const TensorView> inputs,
                       std::span<const MutableTensorView> outputs)>
      run{};
};

}  // namespace linnet
