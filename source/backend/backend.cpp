#include "backend/backend.h"

#include "base/status.h"

namespace linnet {
namespace {

class HostStep final : public Step {
 public:
  explicit HostStep(const Command& command)
      : command_(command), inputs_(command.inputs.size()), outputs_(command.outputs.size()) {
    kernel = printable(command.as<Host>()->name);
  }

  Status run(const RunContext& context) override {
    for (size_t i = 0; i < inputs_.size(); ++i) inputs_[i] = tensor_of(command_.inputs[i], context);
    for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i] = tensor_of(command_.outputs[i], context);
    return command_.as<Host>()->run(inputs_, outputs_);
  }

 private:
  static MutableTensorView tensor_of(const View& view, const RunContext& context) {
    if (!view.present()) return {};
    const size_t bytes = byte_size(view.type.data, view.element_count());
    if (bytes == 0) return {view.type.data, {}, view.shape};
    return {view.type.data,
            {context.buffers[view.buffer] + byte_size(view.type.data, view.offset), bytes},
            view.shape};
  }

  Command command_;
  std::vector<TensorView> inputs_;
  std::vector<MutableTensorView> outputs_;
};

}  // namespace

std::string_view Backend::name() const { return factory_->name(); }

void add_command(Step& step, const CommandList& list, int32_t position) {
  step.commands.push_back(position);
  const Command& command = list.commands()[position];
  for (const View& view : command.inputs) {
    if (view.present()) step.reads.push_back(view.buffer);
  }
  for (const View& view : command.outputs) {
    if (view.present()) step.writes.push_back(view.buffer);
  }
}

std::unique_ptr<Step> make_host_step(const CommandList& list, int32_t position) {
  auto step = std::make_unique<HostStep>(list.commands()[position]);
  add_command(*step, list, position);
  return step;
}

}  // namespace linnet
