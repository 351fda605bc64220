#include <linnet/builder.h>

#include "base/status.h"
#include "convert/builder/model_draft.h"

namespace linnet {
namespace {

std::vector<ValueId> value_ids(const std::vector<TensorId>& tensors) {
  std::vector<ValueId> ids;
  ids.reserve(tensors.size());
  for (const TensorId tensor : tensors) ids.push_back(static_cast<ValueId>(tensor));
  return ids;
}

Node make_node(std::string_view op, const std::vector<TensorId>& inputs, const std::vector<TensorId>& outputs,
               const std::vector<Builder::Attribute>& attributes) {
  Node node{.op = std::string(op), .inputs = value_ids(inputs), .outputs = value_ids(outputs)};
  for (const Builder::Attribute& attribute : attributes) {
    std::visit([&](const auto& value) { node.attributes.set({attribute.name, value}); }, attribute.value);
  }
  return node;
}

}  // namespace

struct Builder::Impl {
  void keep(const Status& result) {
    if (status) status = result;
  }

  // What a failed call returns does not matter, because finish() will fail.
  template <typename Id, typename T>
  Id keep(const Result<T>& result) {
    if (!result) keep(Status(result.error()));
    return static_cast<Id>(result ? *result : kNoValue);
  }

  ModelDraft draft;
  Status status;
};

Builder::Builder() : impl_(std::make_unique<Impl>()) {}
Builder::Builder(Builder&&) noexcept = default;
Builder& Builder::operator=(Builder&&) noexcept = default;
Builder::~Builder() = default;

TensorId Builder::tensor(const TensorInfo& info) {
  return impl_->keep<TensorId>(impl_->draft.add_tensor(info));
}

TensorId Builder::input(const TensorInfo& info) {
  const TensorId id = tensor(info);
  impl_->keep(impl_->draft.add_input(static_cast<ValueId>(id), info.name));
  return id;
}

TensorId Builder::constant(const TensorView& elements, const Quantization& quantization) {
  const TensorId id =
      tensor({.type = elements.type(), .shape = elements.shape(), .quantization = quantization});
  impl_->keep(impl_->draft.set_constant(static_cast<ValueId>(id), elements.bytes()));
  return id;
}

TensorId Builder::op(std::string_view name, const std::vector<TensorId>& inputs,
                     const std::vector<Attribute>& attributes) {
  return impl_->keep<TensorId>(impl_->draft.add_op(make_node(name, inputs, {}, attributes)));
}

void Builder::node(std::string_view name, const std::vector<TensorId>& inputs,
                   const std::vector<TensorId>& outputs, const std::vector<Attribute>& attributes) {
  impl_->keep(impl_->draft.add_node(make_node(name, inputs, outputs, attributes)));
}

void Builder::output(std::string_view name, TensorId tensor) {
  impl_->keep(impl_->draft.add_output(static_cast<ValueId>(tensor), name));
}

int64_t Builder::graph(const Model& model) { return impl_->draft.add_graph(model); }

int64_t Builder::variable(const TensorView& initial) {
  return impl_->keep<int64_t>(impl_->draft.add_variable(initial));
}

void Builder::metadata(std::string_view key, std::string_view value) {
  impl_->draft.set_metadata(key, value);
}

Result<Model> Builder::finish() const {
  LINNET_TRY(impl_->status);
  return impl_->draft.finish();
}

}  // namespace linnet
