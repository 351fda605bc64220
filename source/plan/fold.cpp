#include "plan/fold.h"

#include <algorithm>

#include "backend/reference/reference.h"
#include "base/data_types.h"

namespace linnet {
namespace {

// A result is worth keeping if it is small, or not far larger than what it is made from.
constexpr size_t kSmallResult = size_t{256} << 10;
constexpr size_t kLargestGrowth = 64;
// A broadcast constant may have any number of elements. Reading more than this is left to a run, so that
// importing and planning end.
constexpr size_t kMostRepeatedReads = size_t{1} << 24;
// Results from this size on are shared between plans.
constexpr size_t kSharedResult = size_t{16} << 10;
// From here on, preparing a faster way pays.
constexpr uint64_t kLargeProduct = uint64_t{1} << 17;
constexpr int64_t kManyElements = 1024;

class Folder {
 public:
  Folder(CommandList& list, ListPosition start, bool required, WeightCache& cache, const FastFold* fast)
      : list_(list),
        start_(start),
        required_(required),
        cache_(cache),
        fast_(fast),
        commands_(std::span(list.commands()).subspan(start.command)),
        results_(list.buffers().size() - start.buffer) {}

  Status fold() && {
    choose();
    for (const Command& command : commands_) {
      if (folds(command)) LINNET_TRY(is_shared(command) ? run_shared(command) : run(command));
    }
    std::vector<Command>& all = list_.commands();
    all.erase(std::remove_if(all.begin() + static_cast<ptrdiff_t>(start_.command), all.end(),
                             [&](const Command& command) { return folds(command); }),
              all.end());
    return {};
  }

 private:
  struct NewBuffer {
    int writers = 0;
    bool varies = false;
  };

  NewBuffer& result(const View& view) { return results_[view.buffer - start_.buffer]; }

  bool is_known(const View& view) {
    if (!view.present() || list_.is_constant(view) || view.element_count() == 0) return true;
    return static_cast<size_t>(view.buffer) >= start_.buffer && result(view).writers > 0 &&
           !result(view).varies;
  }

  bool folds(const Command& command) {
    const auto known = [&](const View& view) { return !view.present() || !result(view).varies; };
    return std::ranges::all_of(command.outputs, known);
  }

  bool can_fold(const Command& command) {
    if (const auto* host = command.as<Host>(); host != nullptr && !host->pure) return false;
    size_t worth_keeping = kSmallResult;
    for (const View& input : command.inputs) {
      if (!is_known(input)) return false;
      if (input.present())
        worth_keeping = std::max(worth_keeping, kLargestGrowth * list_.buffer(input).bytes);
    }
    const auto is_endless = [&](const View& input) {
      return static_cast<uint64_t>(input.element_count()) > std::max(worth_keeping, kMostRepeatedReads);
    };
    return folds(command) && std::ranges::none_of(command.inputs, is_endless) &&
           (required_ || command.as<Host>() || list_.buffer(command.output()).bytes <= worth_keeping);
  }

  // A buffer is folded only if all that write it are, so one refusal can undo an earlier choice.
  void choose() {
    for (const Command& command : commands_) {
      for (const View& output : command.outputs) {
        if (!output.present()) continue;
        ++result(output).writers;
        result(output).varies = list_.buffer(output).kind == Buffer::Kind::kVariable;
      }
    }
    for (bool changed = true; changed;) {
      changed = false;
      for (const Command& command : commands_) {
        if (can_fold(command)) continue;
        for (const View& output : command.outputs) {
          if (output.present()) changed |= !std::exchange(result(output).varies, true);
        }
      }
    }
  }

  bool is_shared(const Command& command) {
    return (command.as<Copy>() || command.as<Elementwise>()) && result(command.output()).writers == 1 &&
           list_.buffer(command.output()).bytes >= kSharedResult && reference::scratch_bytes(command) == 0;
  }

  void make_constant(const View& view, SharedBytes data) {
    Buffer& buffer = list_.buffers()[view.buffer];
    buffer.kind = Buffer::Kind::kConstant;
    buffer.data = std::move(data);
  }

  // The command, with its buffers numbered by their places in `addresses`.
  Command localized(Command command, std::vector<std::byte*>& addresses) const {
    for (std::vector<View>* views : {&command.outputs, &command.inputs}) {
      for (View& view : *views) {
        if (!view.present()) continue;
        addresses.push_back(const_cast<std::byte*>(list_.buffer(view).data.data()));
        view.buffer = static_cast<BufferId>(addresses.size() - 1);
      }
    }
    return command;
  }

  // What decides a shape is worked out in the same way whatever the backends are.
  bool goes_fast(const Command& command) const {
    if (fast_ == nullptr) return false;
    if (multiply_adds(command) > 0 || command.as<Host>()) return multiply_adds(command) >= kLargeProduct;
    const auto is_large = [](const View& view) { return view.element_count() >= kManyElements; };
    return fast_->starts_quickly && !required_ &&
           (is_large(command.output()) || (command.as<Reduce>() && is_large(command.inputs.front())));
  }

  Status run(const Command& command) {
    for (const View& output : command.outputs) {
      if (!output.present() || list_.is_constant(output)) continue;
      LINNET_ASSIGN(Allocation memory, Allocation::zeros(list_.buffer(output).bytes, list_.budget()));
      make_constant(output, SharedBytes(std::move(memory)));
    }
    if (goes_fast(command) && fast_->run(command, list_)) return {};
    Allocation scratch;
    if (const uint64_t bytes = reference::scratch_bytes(command); bytes > 0) {
      LINNET_ASSIGN(scratch, Allocation::create(bytes, list_.budget()));
    }
    std::vector<std::byte*> addresses;
    const Command local = localized(command, addresses);
    return reference::run_command(local, addresses.data(), scratch.data());
  }

  bool is_copy_of_weights(const Command& command) const {
    return std::ranges::any_of(command.inputs, [&](const View& input) {
      return input.present() && list_.buffer(input).kind == Buffer::Kind::kWeights &&
             byte_size(input.type.data, input.element_count()) <= list_.buffer(input).bytes;
    });
  }

  // A shared result may outlive the session's budget, so a buffer that no step reads holds its place there.
  Status count_while_planning(size_t bytes) {
    if (list_.budget() == nullptr) return {};
    LINNET_TRY(list_.budget()->take(bytes));
    const std::shared_ptr<MemoryBudget> charge(list_.budget(),
                                               [bytes](MemoryBudget* budget) { budget->give_back(bytes); });
    list_.add_buffer(Buffer::Kind::kWeights, DataType::kUInt8, {0}, {{}, charge});
    return {};
  }

  Status run_shared(const Command& command) {
    const size_t bytes = list_.buffer(command.output()).bytes;
    if (!is_copy_of_weights(command)) LINNET_TRY(count_while_planning(bytes));
    std::vector<std::byte*> addresses;
    const Command local = localized(command, addresses);
    const bool fast = goes_fast(command);
    Status status;
    const auto compute = [&](std::byte* memory) {
      addresses.front() = memory;
      make_constant(command.output(), {{memory, bytes}, {}});
      if (!fast || !fast_->run(command, list_))
        status = reference::run_command(local, addresses.data(), nullptr);
    };
    LINNET_ASSIGN(
        SharedBytes data,
        cache_.get(list_, command.inputs, exact_description(local) + (fast ? " fast" : ""), bytes, compute));
    make_constant(command.output(), std::move(data));
    return status;
  }

  // A description rounds its numbers, so their bits are added.
  static std::string exact_description(const Command& command) {
    std::string text = describe(command);
    const auto append = [&](float number) {
      text.append(reinterpret_cast<const char*>(&number), sizeof number);
    };
    append(command.output().type.scale);
    if (const auto* elementwise = command.as<Elementwise>()) {
      for (const Elementwise::Instruction& instruction : elementwise->program) {
        append(instruction.function.alpha);
        append(instruction.function.beta);
        text += to_string(instruction.type);
      }
    }
    return text;
  }

  CommandList& list_;
  ListPosition start_;
  bool required_;
  WeightCache& cache_;
  const FastFold* fast_;
  std::span<const Command> commands_;
  std::vector<NewBuffer> results_;
};

}  // namespace

Status fold_constants(CommandList& list, ListPosition start, bool required, WeightCache& cache,
                      const FastFold* fast) {
  const auto has_constant_inputs = [&](const Command& command) {
    return std::ranges::all_of(command.inputs, [&](const View& view) {
      return !view.present() || list.is_constant(view) || view.element_count() == 0;
    });
  };
  if (std::ranges::none_of(std::span(list.commands()).subspan(start.command), has_constant_inputs)) return {};
  return Folder(list, start, required, cache, fast).fold();
}

}  // namespace linnet
