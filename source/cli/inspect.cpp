// linnet inspect: describes a model, and the plan that a session makes for it.
#include <linnet/convert.h>

#include <map>
#include <set>

#include "base/status.h"
#include "cli/dot.h"
#include "cli/input_flags.h"
#include "cli/io/tensors.h"
#include "cli/session_flags.h"
#include "cli/steps.h"
#include "cli/subcommand.h"
#include "cli/support/console.h"
#include "session/loaded_model.h"

namespace linnet::cli {
namespace {

struct Contents {
  explicit Contents(const Module& module) {
    std::set<const std::byte*> counted;
    const auto count = [&](const SharedBytes& bytes) {
      if (bytes.size() > 0 && counted.insert(bytes.data()).second) weight_bytes += bytes.size();
    };
    for (const Graph& graph : module.graphs) {
      for (const Node& node : graph.nodes) ++operators[node.op];
      for (const Value& value : graph.values) {
        if (value.constant) count(*value.constant);
        if (!value.type.blocks) continue;
        count(value.type.blocks->scales.bytes);
        count(value.type.blocks->zero_points.bytes);
      }
    }
  }

  std::map<std::string, int64_t> operators;
  uint64_t weight_bytes = 0;
};

struct Plan {
  std::vector<StepInfo> steps;
  size_t arena_bytes = 0;
};

void print_ports(std::span<const TensorInfo> inputs, std::span<const TensorInfo> outputs) {
  Table table("<<<");
  for (const TensorInfo& info : inputs)
    table.add_row({"input", message("{}", Quoted{info.name}), describe_type(info)});
  for (const TensorInfo& info : outputs) {
    table.add_row({"output", message("{}", Quoted{info.name}), describe_type(info)});
  }
  table.print();
}

void print_model(const Model& model, const std::string& path) {
  constexpr size_t kLongestValueShown = 60;
  const Contents contents(LoadedModel::of(model).module);
  print_line(message("{}: {} of weights", printable(path), byte_text(contents.weight_bytes)));
  print_ports(model.inputs(), model.outputs());
  for (const Signature& signature : model.signatures()) {
    print_line(message("signature {}", Quoted{signature.name}));
    print_ports(signature.inputs, signature.outputs);
  }
  if (!model.metadata().empty()) print_line("metadata");
  for (const auto& [key, value] : model.metadata()) {
    // TFLite pads some texts with zeros.
    const std::string_view text(value.data(), value.find_last_not_of('\0') + 1);
    print_line(message("  {}: {}", Quoted{key},
                       text.size() > kLongestValueShown ? byte_text(value.size()) : printable(text)));
  }
  print_line("operators");
  Table table("><");
  for (const auto& [name, count] : contents.operators)
    table.add_row({std::to_string(count), printable(name)});
  table.print();
}

void print_steps(const std::vector<StepInfo>& steps) {
  for (size_t i = 0; i < steps.size(); ++i) {
    const StepInfo& step = steps[i];
    print_line(message("step {} on {}: {}  {}", i, step.backend, printable(step.kernel), node_summary(step)));
    for (const std::string& command : step.commands) print_line("  " + printable(command));
    for (const std::string& refusal : step.refusals) print_line("  declined: " + printable(refusal));
  }
}

void print_totals(const Plan& plan) {
  std::map<std::string, std::pair<int64_t, uint64_t>> totals;
  for (const StepInfo& step : plan.steps) {
    ++totals[step.backend].first;
    totals[step.backend].second += step.multiply_adds;
  }
  print_line(message("plan: {} of arena", byte_text(plan.arena_bytes)));
  Table table("<>>");
  for (const auto& [backend, total] : totals) {
    table.add_row({backend, message("{} steps", total.first), message("{} multiply-adds", total.second)});
  }
  table.print();
}

Json tensor_json(const TensorInfo& info) {
  Json json = Json::object({{"name", info.name},
                            {"type", to_string(info.type)},
                            {"shape", info.shape ? Json::array_of(*info.shape) : Json()}});
  if (!info.size_names.empty()) json.set("size_names", Json::array_of(info.size_names));
  if (info.quantization.scales.size() == 1) {
    json.set("scale", double{info.quantization.scales[0]});
    json.set("zero_point", info.quantization.zero_points[0]);
  }
  if (info.normalization) {
    const auto as_json = [](float number) { return Json(double{number}); };
    json.set("mean", Json::array_of(info.normalization->mean, as_json));
    json.set("deviation", Json::array_of(info.normalization->deviation, as_json));
  }
  return json;
}

Json signature_json(const Signature& signature) {
  return Json::object({{"name", signature.name},
                       {"inputs", Json::array_of(signature.inputs, tensor_json)},
                       {"outputs", Json::array_of(signature.outputs, tensor_json)}});
}

Json model_json(const Model& model) {
  const Contents contents(LoadedModel::of(model).module);
  Json operators = Json::object();
  for (const auto& [name, count] : contents.operators) operators.set(name, count);
  const auto entry_json = [](const MetadataEntry& entry) {
    return Json::object({{"key", entry.key}, {"value", entry.value}});
  };
  return Json::object({{"inputs", Json::array_of(model.inputs(), tensor_json)},
                       {"outputs", Json::array_of(model.outputs(), tensor_json)},
                       {"signatures", Json::array_of(model.signatures(), signature_json)},
                       {"metadata", Json::array_of(model.metadata(), entry_json)},
                       {"operators", operators},
                       {"weight_bytes", contents.weight_bytes}});
}

class Inspect : public Subcommand {
 public:
  void declare(Flags& flags) override {
    input_flags_.declare(flags);
    flags.toggle("--plan", "List the steps, their commands and views, and where each runs", lists_steps_);
    flags.toggle("--json", "Print one JSON object", json_);
    flags.toggle("--dot", "Print the graph, or with --plan the steps, for Graphviz", dot_);
    flags.exclude("--json", "--dot");
    session_flags_.declare(flags);
  }

  // A model that cannot be planned is still described, before the error says what it lacks.
  Status run() override {
    LINNET_ASSIGN(const Model model, import_model(session_flags_.model_path()));
    std::optional<Plan> plan;
    Status planned = make_plan(model, plan);
    if (dot_ && !lists_steps_) {
      print_line(module_dot(LoadedModel::of(model).module));
    } else if (dot_) {
      if (plan) print_line(plan_dot(plan->steps));
    } else if (json_) {
      Json json = model_json(model);
      if (plan) json.set("arena_bytes", plan->arena_bytes);
      if (plan && lists_steps_) json.set("steps", Json::array_of(plan->steps, step_json));
      print_line(json.text());
    } else {
      print_model(model, session_flags_.model_path());
      if (plan && lists_steps_) print_steps(plan->steps);
      if (plan) print_totals(*plan);
    }
    return planned;
  }

 private:
  // Creating the session finds what the model lacks. Planning needs shapes, so it waits to be asked.
  Status make_plan(const Model& model, std::optional<Plan>& plan) const {
    LINNET_ASSIGN(const SessionOptions options, session_flags_.options());
    LINNET_ASSIGN(Session session, Session::create(model, options));
    LINNET_ASSIGN(const std::vector<InputShape> shapes, input_flags_.shapes(session.inputs()));
    if (input_flags_.has_files()) {
      // Only a run gets past a node whose shape or path depends on data.
      LINNET_ASSIGN(const InputSet inputs, input_flags_.load(session.inputs()));
      LINNET_TRY(session.run(inputs.inputs()));
    } else if (lists_steps_ || !shapes.empty() || !options.fallback) {
      LINNET_TRY(session.prepare(shapes));
    } else {
      return {};
    }
    plan = Plan{session.steps(), session.arena_bytes()};
    return {};
  }

  SessionFlags session_flags_;
  InputFlags input_flags_;
  bool lists_steps_ = false;
  bool json_ = false;
  bool dot_ = false;
};

}  // namespace

std::unique_ptr<Subcommand> make_inspect() { return std::make_unique<Inspect>(); }

}  // namespace linnet::cli
