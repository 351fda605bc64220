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

Result<Tensor> seeded_input(const TensorInfo& input, uint32_t seed) {
  if (!input.shape) {
    return fail(ErrorCode::kShape, "input {} has no shape of its own; give it --input or --shape",
                Quoted{input.name});
  }
  Shape shape;
  for (const int64_t size : *input.shape) shape.push_back(size == kAnySize ? 1 : size);
  Result<Tensor> tensor = seeded_tensor(input, shape, seed);
  if (!tensor) return at(message("input {}", Quoted{input.name}), tensor.error());
  return tensor;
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

void InputFlags::declare(Flags& flags) {
  flags.texts({"--input", "[NAME=]FILE ...", "A .npy file or a picture; without names, in the model's order"},
              files_);
  pictures_.declare(flags);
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

Result<InputSet> InputFlags::load(Infos inputs, Missing missing) const {
  LINNET_ASSIGN(const Assignments paths, assign(files_, inputs, "input"));
  LINNET_ASSIGN(const std::vector<InputShape> given_shapes, shapes(inputs));
  InputSet set;
  for (size_t i = 0; i < inputs.size(); ++i) {
    TensorInfo input = inputs[i];
    if (!paths[i] && missing == Missing::kIsError) {
      return fail(ErrorCode::kOperandCount, "input {} needs an --input; {}", Quoted{input.name},
                  list_tensors(inputs, "input"));
    }
    const auto given = std::ranges::find(given_shapes, input.name, &InputShape::name);
    if (given != given_shapes.end()) input.shape = given->shape;
    LINNET_ASSIGN(Tensor tensor, paths[i] ? read_input_file(*paths[i], input, pictures_)
                                          : seeded_input(input, static_cast<uint32_t>(i)));
    if (given != given_shapes.end() && tensor.shape() != given->shape) {
      return fail(ErrorCode::kShape, "input {} has shape {}, but --shape says {}", Quoted{input.name},
                  tensor.shape(), given->shape);
    }
    set.add(inputs[i].name, std::move(tensor));
  }
  return set;
}

}  // namespace linnet::cli
