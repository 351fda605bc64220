#include <algorithm>
#include <set>

#include "backend/cpu/isa.h"
#include "base/cpu.h"
#include "base/float_mode.h"
#include "base/tensor_checks.h"
#include "session/executor.h"
#include "session/output_buffers.h"
#include "session/ports.h"

namespace linnet {
namespace {

Status check_custom_operators(const Module& module, const SessionOptions& options) {
  std::set<std::string_view> seen;
  for (const CustomOperator& custom : options.custom_operators) {
    if (!custom.shapes || !custom.run) {
      return fail(ErrorCode::kInvalidArgument, "custom operator {} needs both of its functions",
                  Quoted{custom.name});
    }
    seen.insert(custom.name);
  }
  std::string missing;
  for (const Graph& graph : module.graphs) {
    for (const Node& node : graph.nodes) {
      const std::string_view name = node.attributes.get_string("name");
      if (node.op != "Custom" || !seen.insert(name).second) continue;
      missing += message("\n  {}, first at node {}", Quoted{name}, Quoted{node.name});
    }
  }
  if (missing.empty()) return {};
  return fail(ErrorCode::kUnsupported, "needs custom operators that the session has no functions for:{}",
              missing);
}

Status check_float32_nodes(const Module& module, const SessionOptions& options) {
  for (const std::string& name : options.float32_nodes) {
    const auto has_node = [&](const Graph& graph) {
      return std::ranges::count(graph.nodes, name, &Node::name) > 0;
    };
    if (std::ranges::none_of(module.graphs, has_node)) {
      return fail(ErrorCode::kInvalidArgument, "has no node {} to keep in float32", Quoted{name});
    }
  }
  return {};
}

// For the runners of all graphs.
Status check_memory_for_stages(const Module& module) {
  constexpr size_t kBytesPerEntry = 512;
  size_t entries = 0;
  for (const Graph& graph : module.graphs) entries += graph.values.size() + graph.nodes.size();
  return check_memory_available(entries * kBytesPerEntry);
}

// The options with the whole list of backends, fallbacks included.
SessionOptions completed(SessionOptions options) {
  const auto add = [&](const Backend& backend) {
    if (std::ranges::count(options.backends, backend.name(), &Backend::name) == 0)
      options.backends.push_back(backend);
  };
  if (options.backends.empty() || options.fallback) add(Backend::cpu());
  if (options.fallback) add(Backend::reference());
  return options;
}

// The shape of an input that the caller says nothing about.
Result<Shape> default_shape(const TensorInfo& info) {
  if (!info.shape)
    return fail(ErrorCode::kShape, "input {} has no fixed rank, so its shape must be given",
                Quoted{info.name});
  Shape shape;
  for (const int64_t size : *info.shape) shape.push_back(size < 0 ? 1 : size);
  return shape;
}

}  // namespace

class Session::Impl {
 public:
  static Result<std::unique_ptr<Impl>> create(const Model& model, const SessionOptions& options) {
    const LoadedModel& loaded = LoadedModel::of(model);
    LINNET_TRY(check_custom_operators(loaded.module, options));
    LINNET_TRY(check_float32_nodes(loaded.module, options));
    LINNET_ASSIGN(const std::string_view isa, cpu::choose_isa(options.max_isa));
    LINNET_ASSIGN(Ports ports, Ports::create(loaded, options));
    const int threads =
        options.threads != 0 ? options.threads : std::min(performance_core_count(), ThreadPool::kMaxThreads);
    LINNET_ASSIGN(std::unique_ptr<ThreadPool> pool, ThreadPool::create(threads));
    std::unique_ptr<Impl> impl(new Impl(model, options, isa, std::move(ports), std::move(pool)));
    LINNET_TRY(impl->start());
    return impl;
  }

  Result<std::span<const TensorView>> run(std::span<const Input> given) {
    cancelled.store(false, std::memory_order_relaxed);
    LINNET_TRY(ports.match(given, std::span(sources_)));
    for (size_t input = 0; input < sources_.size(); ++input) {
      if (sources_[input] == Ports::kNotGiven) {
        return fail(ErrorCode::kOperandCount, "input {} is missing", Quoted{ports.inputs[input].name});
      }
      LINNET_TRY(ports.check_tensor(input, given[sources_[input]].tensor));
      arguments_[ports.input_positions[input]] = given[sources_[input]].tensor;
    }
    const StandardFloatMode mode;
    LINNET_TRY(runner->run(arguments_, outputs.begin_run(arguments_)));
    return outputs.end_run();
  }

  Status prepare(std::span<const InputShape> given) {
    LINNET_TRY(ports.match(given, std::span(sources_)));
    for (size_t input = 0; input < sources_.size(); ++input) {
      const TensorInfo& info = ports.inputs[input];
      const size_t source = sources_[input];
      LINNET_ASSIGN(const Shape shape,
                    source == Ports::kNotGiven ? default_shape(info) : given[source].shape);
      LINNET_TRY(ports.check_shape(input, shape));
      arguments_[ports.input_positions[input]] = {info.type, {}, shape};
    }
    const StandardFloatMode mode;
    LINNET_TRY(runner->prepare(arguments_, outputs.begin_run(arguments_)));
    return outputs.reserve_ahead();
  }

  Status bind_output(std::string_view name, std::span<std::byte> buffer) {
    LINNET_ASSIGN(const size_t output, ports.find_output(name));
    if (!buffer.empty() &&
        (buffer.data() == nullptr || !is_aligned(buffer.data(), ports.outputs[output].type))) {
      return fail(ErrorCode::kInvalidArgument, "the buffer for output {} is null or not aligned for {}",
                  Quoted{name}, ports.outputs[output].type);
    }
    outputs.bind(output, buffer);
    return {};
  }

  // Members are declared in the order in which they depend on each other.
  const Model model;
  const SessionOptions options;
  const std::string_view isa;
  const Ports ports;
  const std::unique_ptr<ThreadPool> pool;
  std::atomic<bool> cancelled = false;
  MemoryBudget budget;
  WeightCache weights;
  const BackendEnvironment backend_environment;
  std::vector<SessionBackend> backends;
  Execution execution;
  std::optional<GraphRunner> runner;
  OutputBuffers outputs;

 private:
  Impl(Model handle, const SessionOptions& wanted, std::string_view chosen_isa, Ports chosen_ports,
       std::unique_ptr<ThreadPool> threads)
      : model(std::move(handle)),
        options(completed(wanted)),
        isa(chosen_isa),
        ports(std::move(chosen_ports)),
        pool(std::move(threads)),
        budget(options.memory_limit),
        weights(LoadedModel::of(model).weights.with_folder(options.cache_dir)),
        backend_environment{options, *pool, weights},
        execution{LoadedModel::of(model).module, {options, {}, weights, budget, *pool, cancelled}},
        outputs(ports.outputs.size(), budget),
        sources_(ports.inputs.size()),
        arguments_(ports.inputs.size()) {}

  Status start() {
    LINNET_TRY(check_memory_for_stages(execution.module));
    for (const Backend& backend : options.backends) {
      backends.push_back({backend.name(), BackendFactory::of(backend).create(backend_environment)});
      // A missing device is a refusal, which placement reports, as long as another backend can step in.
      const auto& compiler = backends.back().compiler;
      if (!compiler && (compiler.error().code() != ErrorCode::kDevice || options.backends.size() == 1)) {
        return compiler.error();
      }
    }
    execution.environment.backends = backends;
    execution.runners.resize(execution.module.graphs.size());
    for (size_t i = 0; i < execution.module.variables.size(); ++i)
      execution.variables.push_back({Storage(budget)});
    runner.emplace(execution, *ports.graph, ports.output_values);
    return {};
  }

  // For each input, its position among those given; and the tensors in the graph's order.
  std::vector<size_t> sources_;
  std::vector<TensorView> arguments_;
};

namespace {

Error in_model(const Model& model, const Error& error) {
  return at(printable(LoadedModel::of(model).source), error);
}

}  // namespace

const TensorView* Outputs::find(std::string_view name) const {
  const auto found = std::ranges::find(infos_, name, &TensorInfo::name);
  return found != infos_.end() ? &tensors_[found - infos_.begin()] : nullptr;
}

Session::Session(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Result<Session> Session::create(const Model& model, const SessionOptions& options) {
  Result<std::unique_ptr<Impl>> impl = Impl::create(model, options);
  if (!impl) return in_model(model, impl.error());
  return Session(*std::move(impl));
}

Result<Outputs> Session::run(std::span<const Input> inputs) {
  const Result<std::span<const TensorView>> tensors = impl_->run(inputs);
  if (!tensors) return in_model(impl_->model, tensors.error());
  return Outputs(*tensors, impl_->ports.outputs);
}

Status Session::prepare(std::span<const InputShape> shapes) {
  const Status status = impl_->prepare(shapes);
  return status ? status : in_model(impl_->model, status.error());
}

Status Session::bind_output(std::string_view name, std::span<std::byte> buffer) {
  const Status status = impl_->bind_output(name, buffer);
  return status ? status : in_model(impl_->model, status.error());
}

void Session::reset_state() {
  for (VariableState& variable : impl_->execution.variables) variable.written = false;
}

void Session::cancel() { impl_->cancelled.store(true, std::memory_order_relaxed); }

std::span<const TensorInfo> Session::inputs() const { return impl_->ports.inputs; }

std::span<const TensorInfo> Session::outputs() const { return impl_->ports.outputs; }

std::vector<StepInfo> Session::steps() const {
  std::vector<StepInfo> steps;
  impl_->runner->append_steps(steps);
  return steps;
}

size_t Session::arena_bytes() const { return impl_->execution.arena.size(); }

int Session::threads() const { return impl_->pool->threads(); }

std::string_view Session::isa() const { return impl_->isa; }

}  // namespace linnet
