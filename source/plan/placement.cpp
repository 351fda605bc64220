#include "plan/placement.h"

#include <algorithm>

namespace linnet {
namespace {

constexpr int kMostListedRefusals = 100;

class Placer {
 public:
  Placer(CommandList& list, const Graph& graph, std::span<const SessionBackend> backends)
      : list_(list), graph_(graph), backends_(backends), choices_(list.commands().size()) {}

  Result<std::vector<PlacedStep>> run() && {
    for (int32_t command = 0; command < count(); ++command) settle(command);
    for (int32_t first = 0; first < count(); first = run_end(first)) keep_island_if_worthwhile(first);
    while (true) {
      LINNET_TRY(check_all_placed());
      std::vector<PlacedStep> steps;
      LINNET_ASSIGN(const bool compiled, compile_runs(steps));
      if (compiled) return steps;
    }
  }

 private:
  struct Choice {
    size_t backend = 0;
    std::vector<std::string> refusals;
  };

  int32_t count() const { return static_cast<int32_t>(choices_.size()); }

  int32_t run_end(int32_t first) const {
    int32_t last = first;
    while (last < count() && choices_[last].backend == choices_[first].backend) ++last;
    return last;
  }

  void refuse(int32_t command, std::string_view reason) {
    Choice& choice = choices_[command];
    choice.refusals.push_back(message("{}: {}", backends_[choice.backend++].name, reason));
  }

  // Goes down the list until a backend takes the command, or none is left.
  void settle(int32_t command) {
    while (choices_[command].backend < backends_.size()) {
      const auto& compiler = backends_[choices_[command].backend].compiler;
      const Status status =
          compiler ? (*compiler)->accepts(list_.commands()[command], list_) : compiler.error();
      if (status) return;
      refuse(command, status.error().message());
    }
  }

  void pass_on(int32_t command, std::string_view reason) {
    refuse(command, reason);
    settle(command);
  }

  void keep_island_if_worthwhile(int32_t first) {
    const int32_t last = run_end(first);
    const size_t backend = choices_[first].backend;
    if (last - first == count() || backend + 1 >= backends_.size()) return;
    if ((*backends_[backend].compiler)
            ->worth_running(std::span(list_.commands()).subspan(first, last - first)))
      return;
    for (int32_t command = first; command < last; ++command) {
      const Choice before = choices_[command];
      pass_on(command, "too little work to pay for the transfers");
      if (choices_[command].backend == backends_.size()) choices_[command] = before;
    }
  }

  Status check_all_placed() const {
    std::string listing;
    int unplaced = 0;
    for (int32_t command = 0; command < count(); ++command) {
      if (choices_[command].backend < backends_.size() || ++unplaced > kMostListedRefusals) continue;
      listing += "\n  " + describe_origin(list_.commands()[command], graph_);
      for (const std::string& refusal : choices_[command].refusals) listing += "; " + refusal;
    }
    if (unplaced == 0) return {};
    return fail(ErrorCode::kUnsupported,
                "fallback is off, and the chosen backends decline {} of the commands:{}{}", unplaced, listing,
                unplaced > kMostListedRefusals ? "\n  ..." : "");
  }

  std::vector<bool> escaping_buffers() const {
    constexpr int32_t kUnused = -1;
    std::vector<bool> escaping(list_.buffers().size());
    for (size_t id = 0; id < escaping.size(); ++id)
      escaping[id] = list_.buffers()[id].kind != Buffer::Kind::kTemporary;
    std::vector<int32_t> used_in_run(escaping.size(), kUnused);
    for (int32_t position = 0, run = 0; position < count(); ++position) {
      if (choices_[position].backend != choices_[run].backend) run = position;
      const Command& command = list_.commands()[position];
      for (const std::vector<View>* views : {&command.inputs, &command.outputs}) {
        for (const View& view : *views) {
          if (!view.present()) continue;
          const int32_t earlier = std::exchange(used_in_run[view.buffer], run);
          if (earlier != kUnused && earlier != run) escaping[view.buffer] = true;
        }
      }
    }
    return escaping;
  }

  // Returns false if a device failed and its commands have been passed on, so that all must be done again.
  Result<bool> compile_runs(std::vector<PlacedStep>& placed) {
    const std::vector<bool> escaping = escaping_buffers();
    for (int32_t first = 0, last = 0; first < count(); first = last) {
      last = run_end(first);
      const size_t backend = choices_[first].backend;
      Steps steps;
      const Status status = (*backends_[backend].compiler)->compile({list_, first, last, escaping}, steps);
      if (!status) {
        if (status.error().code() != ErrorCode::kDevice || backend + 1 == backends_.size())
          return status.error();
        for (int32_t command = 0; command < count(); ++command) {
          if (choices_[command].backend == backend) pass_on(command, status.error().message());
        }
        return false;
      }
      for (std::unique_ptr<Step>& step : steps) {
        std::vector<std::string> refusals = refusals_of(*step);
        placed.push_back({std::move(step), backends_[backend].name, std::move(refusals)});
      }
    }
    return true;
  }

  std::vector<std::string> refusals_of(const Step& step) const {
    std::vector<std::string> refusals;
    for (const int32_t command : step.commands) {
      for (const std::string& refusal : choices_[command].refusals) {
        if (std::ranges::find(refusals, refusal) == refusals.end()) refusals.push_back(refusal);
      }
    }
    return refusals;
  }

  CommandList& list_;
  const Graph& graph_;
  std::span<const SessionBackend> backends_;
  std::vector<Choice> choices_;
};

}  // namespace

Result<std::vector<PlacedStep>> place_and_compile(CommandList& list, const Graph& graph,
                                                  std::span<const SessionBackend> backends) {
  return Placer(list, graph, backends).run();
}

std::string describe_origin(const Command& command, const Graph& graph) {
  return command.node < 0 ? "the copy to an output" : describe(graph.nodes[command.node]);
}

}  // namespace linnet
