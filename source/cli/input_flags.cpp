#include "cli/input_flags.h"

#include <algorithm>
#include <charconv>

#include "base/status.h"
#include "cli/assignments.h"
#include "cli/io/input_file.h"
#include "cli/io/tensors.h"

namespace linnet::cli {
namespace {

using Infos = std::span<const TensorInfo>;

// Reads "1x3x224x224". No text is the shape of a scalar.
std::optional<Shape> parse_shape(std::string_view text) {
  Shape shape;
  while (!text.empty()) {
    int64_t size = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
    text.remove_prefix(end - text.data());
    if (error != std::errc() || (!text.empty() && (text[0] != 'x' || text.size() == 1))) return std::nullopt;
    if (!text.empty()) text.remove_prefix(1);
    shape.push_back(size);
  }
  return shape.valid() ? std::optional(shape) : std::nullopt;
}

Result<Shape> shape_to_seed(const TensorInfo& input, std::span<const InputShape> given) {
  const auto found = std::ranges::find(given, input.name, &InputShape::name);
  if (found != given.end()) return found->shape;
  if (!input.shape) {
    return fail(ErrorCode::kShape, "input {} has no shape of its own; give it --input or --shape",
                Quoted{input.name});
  }
  Shape shape;
  for (const int64_t size : *input.shape) shape.push_back(size == kAnySize ? 1 : size);
  return shape;
}

}  // namespace

void InputSet::add(std::string_view name, Tensor tensor) {
  inputs_.push_back({name, tensor});
  tensors_.push_back(std::move(tensor));
}

std::vector<InputShape> InputSet::shapes() const {
  std::vector<InputShape> shapes;
  shapes.reserve(inputs_.size());
  for (const Input& input : inputs_) shapes.push_back({input.name, input.tensor.shape()});
  return shapes;
}

void InputFlags::declare_files(Flags& flags) {
  flags.texts({"--input", "[NAME=]FILE ...", "A .npy file or a picture; without names, in the model's order"},
              files_);
  pictures_.declare(flags);
}

void InputFlags::declare_shapes(Flags& flags) {
  seeds_missing_inputs_ = true;
  flags.each({"--shape", "[NAME=]SIZES ...", "An input's shape, such as image=1x3x224x224"},
             [this](const std::string& argument) {
               shapes_.push_back(argument);
               if (parse_shape(argument.substr(argument.rfind('=') + 1))) return std::string();
               return message("{} is not a shape like image=1x3x224x224", Quoted{argument});
             });
}

Result<std::vector<InputShape>> InputFlags::shapes(Infos inputs) const {
  LINNET_ASSIGN(const Assignments texts, assign(shapes_, inputs, "input"));
  std::vector<InputShape> shapes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!texts[i]) continue;
    const std::optional<Shape> shape = parse_shape(*texts[i]);
    if (!shape) return fail(ErrorCode::kInvalidArgument, "{} is not a shape", Quoted{*texts[i]});
    shapes.push_back({inputs[i].name, *shape});
  }
  return shapes;
}

Result<InputSet> InputFlags::load(Infos inputs) const {
  LINNET_ASSIGN(const Assignments paths, assign(files_, inputs, "input"));
  LINNET_ASSIGN(const std::vector<InputShape> given_shapes, shapes(inputs));
  InputSet set;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorInfo& input = inputs[i];
    if (paths[i]) {
      LINNET_ASSIGN(Tensor tensor, read_input_file(*paths[i], input, pictures_));
      set.add(input.name, std::move(tensor));
    } else if (seeds_missing_inputs_) {
      LINNET_ASSIGN(const Shape shape, shape_to_seed(input, given_shapes));
      Result<Tensor> tensor = seeded_tensor(input, shape, static_cast<uint32_t>(i));
      if (!tensor) return at(message("input {}", Quoted{input.name}), tensor.error());
      set.add(input.name, *std::move(tensor));
    } else {
      return fail(ErrorCode::kOperandCount, "input {} needs an --input; {}", Quoted{input.name},
                  list_tensors(inputs, "input"));
    }
  }
  return set;
}

}  // namespace linnet::cli
