#include "cli/sweep.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/status.h"
#include "cli/assignments.h"
#include "cli/io/tensors.h"

namespace linnet::cli {
namespace {

// Negative unless the text is a size.
int64_t parse_size(std::string_view text) {
  int32_t size = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  return std::cmp_equal(end - text.data(), text.size()) ? size : -1;
}

}  // namespace

void Sweep::declare(Flags& flags) {
  flags.parsed(
      {"--sweep", "NAME=FIRST..LAST", "Time one run at each value of a free size, such as length=5..44"},
      [this](std::string_view argument) {
        const size_t equals = argument.rfind('=');
        const size_t dots = argument.find("..", equals);
        if (dots != std::string_view::npos) {
          name_ = argument.substr(0, equals);
          first_ = parse_size(argument.substr(equals + 1, dots - equals - 1));
          last_ = parse_size(argument.substr(dots + 2));
        }
        if (!name_.empty() && first_ >= 0 && first_ <= last_) return std::string();
        return message("{} is not a range like length=5..44", Quoted{argument});
      });
}

Result<Timings> Sweep::run(Session& session, const InputSet& given) {
  const std::span<const TensorInfo> infos = session.inputs();
  const auto has_size = [&](const TensorInfo& info) {
    return std::ranges::count(info.size_names, name_) > 0;
  };
  if (std::ranges::none_of(infos, has_size)) {
    return fail(ErrorCode::kInvalidArgument, "no input has a free size named {}; {}", Quoted{name_},
                list_tensors(infos, "input"));
  }
  Timings timings;
  for (int64_t size = first_; size <= last_; ++size) {
    inputs_.assign(given.inputs().begin(), given.inputs().end());
    seeded_.clear();
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!has_size(infos[i])) continue;
      Shape shape = inputs_[i].tensor.shape();
      for (int axis = 0; axis < shape.rank(); ++axis) {
        if (infos[i].size_names[axis] == name_) shape[axis] = size;
      }
      LINNET_ASSIGN(Tensor tensor, seeded_tensor(infos[i], shape, static_cast<uint32_t>(i)));
      inputs_[i].tensor = seeded_.emplace_back(std::move(tensor));
    }
    const Stopwatch one_run;
    LINNET_TRY(session.run(inputs_));
    timings.add(one_run.milliseconds());
  }
  return timings;
}

}  // namespace linnet::cli
