#include "plan/plan.h"

#include <algorithm>
#include <chrono>

#include "base/data_types.h"
#include "base/heap_sort.h"
#include "graph/footprint.h"
#include "plan/copies.h"
#include "plan/lower.h"
#include "plan/traffic.h"
#include "trim/kept.h"

namespace linnet {
namespace {

template <typename T>
void add_once(std::vector<T>& list, const T& item) {
  if (std::ranges::find(list, item) == list.end()) list.push_back(item);
}

const std::byte* start_of(std::span<const std::byte> bytes) { return bytes.data(); }

SharedBytes elements_if_small_constant(const CommandList& list, const View& view) {
  const int64_t count = view.element_count();
  const int64_t width = bit_width(view.type.data) / 8;
  if (!list.is_constant(view) || count == 0 || count > 2 * kMaxRank || (count > 1 && !view.is_dense()))
    return {};
  const SharedBytes& data = list.buffer(view).data;
  return data.share(data.span().subspan(view.offset * width, count * width));
}

}  // namespace

Result<std::unique_ptr<Plan>> Plan::create(const Graph& graph, const Stage& stage,
                                           std::span<const TensorView> inputs, std::span<View> views,
                                           const PlanEnvironment& environment) {
  // Most nodes have one result.
  LINNET_TRY(check_memory_for_graph(2 * stage.members.size()));
  std::unique_ptr<Plan> plan(new Plan(graph, environment));
  CommandList& list = plan->list_;
  list.commands().reserve(stage.members.size() + stage.outputs.size());
  list.buffers().reserve(inputs.size() + 2 * stage.constants.size() + list.commands().capacity());
  environment.weights.begin_plan();
  const auto fold = [&](const Command& command, const CommandList& constants) {
    return Plan(graph, environment).fold(command, constants);
  };
  const FastFold fast{fold, !environment.backends.empty() && environment.backends.front().name == "cpu"};
  Lowering lowering(graph, views, list, environment.options, environment.weights, &environment.random, &fast);
  LINNET_ASSIGN(plan->outputs_, lowering.lower(stage, inputs));
  for (const ValueId output : stage.outputs)
    plan->known_outputs_.push_back(elements_if_small_constant(list, views[output]));
  remove_dead_commands(list);
  remove_copies(list);
  LINNET_TRY(plan->check_buffer_sizes());
  LINNET_TRY(plan->compile());
  plan->measure();
  plan->find_updates();
  if (environment.options.profile) plan->timings_.resize(plan->steps_.size());
  return plan;
}

Status Plan::compile() {
  LINNET_ASSIGN(steps_, place_and_compile(list_, graph_, environment_.backends));
  LINNET_ASSIGN(layout_, lay_out_arena(list_.buffers(), steps_));
  keep_constants_that_steps_read();
  return {};
}

// Makes this the plan of one command, and runs it. Its operands become inputs, so nothing packed is kept. But
// those of a product that is not all float32 stay constants, because backends rely on that for scales.
Status Plan::fold(Command command, const CommandList& constants) {
  const auto is_float32 = [](const View& view) { return !view.present() || view.type == DataType::kFloat32; };
  const bool keeps_constants = multiply_adds(command) > 0 && !std::ranges::all_of(command.inputs, is_float32);
  std::vector<std::byte*> addresses;
  for (std::vector<View>* views : {&command.inputs, &command.outputs}) {
    for (View& view : *views) {
      if (!view.present()) continue;
      const Buffer& constant = constants.buffer(view);
      view.buffer = static_cast<BufferId>(addresses.size());
      addresses.push_back(const_cast<std::byte*>(constant.data.data()));
      list_.buffers().push_back(
          {views == &command.inputs ? Buffer::Kind::kInput : Buffer::Kind::kOutput, constant.bytes});
      if (keeps_constants && views == &command.inputs) list_.buffers().back() = constant;
    }
  }
  command.keep_float32 = true;
  list_.commands().push_back(std::move(command));
  LINNET_TRY(compile());
  std::ranges::copy(addresses, addresses_.begin());
  LINNET_ASSIGN(const Allocation arena, Allocation::create(layout_.bytes, &environment_.budget));
  return run(arena.data());
}

// Backends build tables in proportion to their tensors, so a tensor that could never be allocated is
// refused before they see it.
Status Plan::check_buffer_sizes() const {
  constexpr size_t kSurelyAvailable = size_t{64} << 20;
  size_t available = kSurelyAvailable;
  for (const Command& command : list_.commands()) {
    for (const View& output : command.outputs) {
      if (!output.present() || list_.buffer(output).bytes <= available) continue;
      available = list_.buffer(output).bytes;
      MemoryBudget whole_limit(environment_.options.memory_limit);
      if (const auto trial = Allocation::create(available, &whole_limit); !trial) {
        return at(message("{}: result {}", describe_origin(command, graph_), output.shape), trial.error());
      }
    }
  }
  return {};
}

void Plan::keep_constants_that_steps_read() {
  std::vector<Buffer>& buffers = list_.buffers();
  addresses_.resize(buffers.size());
  for (const PlacedStep& placed : steps_) {
    for (const BufferId id : placed.step->reads) {
      if (id != kNoBuffer) addresses_[id] = const_cast<std::byte*>(buffers[id].data.data());
    }
  }
  for (size_t id = 0; id < buffers.size(); ++id) {
    if (addresses_[id] == nullptr) buffers[id].data = {};
  }
}

void Plan::measure() {
  constants_ = environment_.weights.held_for_plan();
  for (const Buffer& buffer : list_.buffers()) {
    if (!buffer.is_constant()) largest_tensor_bytes_ = std::max(largest_tensor_bytes_, buffer.bytes);
    if (buffer.kind == Buffer::Kind::kConstant && buffer.data.size() > 0)
      constants_.push_back(buffer.data.span());
  }
  heap_sort(constants_, [](auto a, auto b) { return std::less()(start_of(a), start_of(b)); });
  constants_.erase(std::ranges::unique(constants_, {}, start_of).begin(), constants_.end());
}

// Backends may reorder commands, so it is the steps that are examined.
void Plan::find_updates() {
  updates_.resize(outputs_.size());
  // Without loops, variables or computed shapes, a graph is one stage, and no output can take an input's
  // place.
  if (!keeps(trim::kControlFlow) && !keeps(trim::kVariables) && !keeps(trim::kOtherTypes)) return;
  // For each buffer, how many steps there are up to its last reader, and before its second writer.
  std::vector<size_t> read_until(addresses_.size());
  std::vector<size_t> intact_until(addresses_.size(), steps_.size());
  std::vector<bool> written(addresses_.size());
  for (size_t position = 0; position < steps_.size(); ++position) {
    for (const BufferId id : steps_[position].step->reads) {
      if (id != kNoBuffer) read_until[id] = position + 1;
    }
    for (const BufferId id : steps_[position].step->writes) {
      if (id == kNoBuffer) continue;
      if (written[id]) intact_until[id] = std::min(intact_until[id], position);
      written[id] = true;
    }
  }
  const auto is_whole = [&](const View& view, Buffer::Kind kind) {
    const Buffer& buffer = list_.buffer(view);
    return buffer.kind == kind && view.is_dense() &&
           byte_size(view.type.data, view.element_count()) == buffer.bytes;
  };
  for (size_t position = 0; position < steps_.size(); ++position) {
    const Step& step = *steps_[position].step;
    if (step.commands.size() != 1) continue;
    const Command& command = list_.commands()[step.commands.front()];
    if (!command.as<Copy>()) continue;
    const View& from = command.inputs.front();
    const View& to = command.output();
    if (!is_whole(from, Buffer::Kind::kInput) || !is_whole(to, Buffer::Kind::kOutput) ||
        read_until[from.buffer] > intact_until[to.buffer])
      continue;
    const auto output = std::ranges::find(outputs_, to.buffer, &View::buffer) - outputs_.begin();
    updated_outputs_.push_back(output);
    updates_[output] = Update{static_cast<size_t>(from.buffer), static_cast<size_t>(output), position,
                              intact_until[to.buffer] == steps_.size()};
    read_until[from.buffer] = SIZE_MAX;
  }
}

size_t Plan::constant_bytes_not_in(const Plan& other) const {
  size_t bytes = 0;
  for (const std::span<const std::byte> constant : constants_) {
    if (!std::ranges::binary_search(other.constants_, constant.data(), {}, start_of))
      bytes += constant.size();
  }
  return bytes;
}

void Plan::move_to(std::byte* arena) {
  for (size_t id = 0; id < addresses_.size(); ++id) {
    if (list_.buffers()[id].kind == Buffer::Kind::kTemporary)
      addresses_[id] = arena + layout_.buffer_offsets[id];
  }
  arena_ = arena;
}

Status Plan::run_timed(size_t position, const RunContext& context) {
  const auto start = std::chrono::steady_clock::now();
  Status status = steps_[position].step->run(context);
  timings_[position].seconds +=
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  ++timings_[position].calls;
  return status;
}

Status Plan::run(std::byte* arena) {
  if (arena != arena_) move_to(arena);
  RunContext context{addresses_.data(), nullptr, environment_.pool};
  auto updated = updated_outputs_.begin();
  for (size_t position = 0; position < steps_.size(); ++position) {
    if (updated != updated_outputs_.end() && updates_[*updated]->copying_step == position) {
      const Update& update = *updates_[*updated++];
      if (addresses_[update.input] == addresses_[outputs_[update.output].buffer]) continue;
    }
    LINNET_TRY(environment_.check_not_cancelled());
    Step& step = *steps_[position].step;
    context.scratch = arena + layout_.scratch_offsets[position];
    const Status status = timings_.empty() ? step.run(context) : run_timed(position, context);
    if (!status) [[unlikely]] {
      return at(step.commands.empty() ? "" : describe_origin(list_.commands()[step.commands.front()], graph_),
                status.error());
    }
  }
  return {};
}

void Plan::append_steps(std::vector<StepInfo>& infos) const {
  std::vector<std::vector<size_t>> writers(addresses_.size());
  std::vector<float> portions(list_.commands().size());
  for (const PlacedStep& placed : steps_) {
    for (const int32_t index : placed.step->commands)
      portions[index] += placed.step->auxiliary ? 0 : placed.step->portion;
  }
  for (size_t position = 0; position < steps_.size(); ++position) {
    const auto& [step, backend, refusals] = steps_[position];
    StepInfo info{.backend = std::string(backend), .kernel = step->kernel, .refusals = refusals};
    info.bytes = bytes_touched(*step, list_);
    for (const int32_t index : step->commands) {
      const Command& command = list_.commands()[index];
      info.commands.push_back(describe(command));
      const double share = step->auxiliary ? 0 : double{step->portion} / portions[index];
      info.multiply_adds +=
          static_cast<uint64_t>(std::min(static_cast<double>(multiply_adds(command)) * share, 0x1p63));
      if (command.node < 0) continue;
      const std::string& node = graph_.nodes[command.node].name;
      if (info.nodes.empty() || info.nodes.back() != node) info.nodes.push_back(node);
    }
    for (const BufferId id : step->reads) {
      if (id == kNoBuffer) continue;
      for (const size_t writer : writers[id]) add_once(info.depends_on, writer);
    }
    for (const BufferId id : step->writes) {
      if (id != kNoBuffer) writers[id].push_back(infos.size());
    }
    if (!timings_.empty()) {
      info.calls = timings_[position].calls;
      info.seconds = timings_[position].seconds;
    }
    infos.push_back(std::move(info));
  }
}

}  // namespace linnet
