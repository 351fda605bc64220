#include "backend/opencl/kernels.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "geometry/shapes.h"

namespace linnet::opencl {
namespace {

using enum DataType;

// Kernels index with 32-bit integers. These limits leave room for the sums that they form.
constexpr int64_t kMostElements = int64_t{1} << 30;
constexpr int64_t kLongestWindowStep = int64_t{1} << 14;

bool is_real(const View& view) {
  return !view.type.quantized() && (view.type.data == kFloat32 || view.type.data == kFloat16);
}

bool holds_indices(const Command& command, const View& view) {
  if (command.as<Gather>() != nullptr) return &view == &command.inputs[Gather::kIndices];
  if (command.as<Resize>() != nullptr) {
    return &view == &command.inputs[Resize::kRowIndices] || &view == &command.inputs[Resize::kColumnIndices];
  }
  const auto* reduce = command.as<Reduce>();
  return reduce != nullptr && &view == &command.output() &&
         (reduce->kind == Reduce::Kind::kArgMax || reduce->kind == Reduce::Kind::kArgMin);
}

Status check_view(const Command& command, const View& view, const CommandList& list) {
  if (!view.present()) return {};
  const bool takes_bool = command.as<Copy>() != nullptr || command.as<Elementwise>() != nullptr;
  if (!is_real(view) && !(takes_bool && view.type.data == kBool) && !holds_indices(command, view)) {
    return fail(ErrorCode::kUnsupported, "it has no {} of {}{}", kind_name(command),
                view.type.quantized() ? "quantized " : "", view.type.data);
  }
  if (view.element_count() == 0) return fail(ErrorCode::kUnsupported, "an operand is empty");
  if (view.element_count() > kMostElements || list.buffer(view).bytes > INT32_MAX) {
    return fail(ErrorCode::kUnsupported, "{} is too large for 32-bit indices", view.shape);
  }
  return {};
}

// Each call operator checks what is particular to one kind of command.
struct KindCheck {
  Status operator()(const Elementwise& elementwise) const {
    for (const auto& [function, type, operands] : elementwise.program) {
      if (type != kFloat32 && type != kBool)
        return fail(ErrorCode::kUnsupported, "it does not compute in {}", type);
    }
    return {};
  }

  template <typename Kind>
    requires requires(Kind kind) { kind.rows; }
  Status operator()(const Kind& windowed) const {
    const int64_t longest = std::max({command.inputs[0].size(1), command.inputs[0].size(2),
                                      command.output().size(1), command.output().size(2)});
    for (const Window& window : {windowed.rows, windowed.columns}) {
      if (std::max({window.size, window.dilation, std::abs(window.before), std::abs(window.after)}) >
              kLongestWindowStep ||
          size_product(longest, window.stride) > kMostElements) {
        return fail(ErrorCode::kUnsupported, "the window is too large for 32-bit indices");
      }
    }
    return {};
  }

  Status operator()(const MatMul& /*product*/) const {
    if (command.output().rank() <= kMostBatchAxes + 2) return {};
    return fail(ErrorCode::kUnsupported, "there are more than {} batch axes", kMostBatchAxes);
  }

  Status operator()(const Reduce& /*reduce*/) const {
    if (command.inputs[0].shape != command.output().shape) return {};
    return fail(ErrorCode::kUnsupported, "no axis is reduced");
  }

  Status operator()(const Norm& norm) const {
    return norm.axes > 0 ? Status() : fail(ErrorCode::kUnsupported, "no axis is normalized");
  }

  template <typename Kind>
  Status operator()(const Kind& /*kind*/) const {
    if constexpr (std::is_same_v<Kind, Copy> || std::is_same_v<Kind, Resize> ||
                  std::is_same_v<Kind, Softmax> || std::is_same_v<Kind, Gather>) {
      return {};
    }
    return fail(ErrorCode::kUnsupported, "it has no {}", kind_name(command));
  }

  const Command& command;
};

}  // namespace

Status has_kernel(const Command& command, const CommandList& list) {
  if (input_block_of(command) != 0)
    return fail(ErrorCode::kUnsupported, "it does not round inputs to 8 bits");
  LINNET_TRY(std::visit(KindCheck{command}, command.kind));
  for (const View& view : command.inputs) LINNET_TRY(check_view(command, view, list));
  return check_view(command, command.output(), list);
}

Status write_kernel(const Command& command, const KernelContext& context, KernelCall& call) {
  if (command.as<Copy>() != nullptr || command.as<Elementwise>() != nullptr) {
    write_elementwise(command, call);
  } else if (command.as<Pool>() != nullptr) {
    write_pool(command, call);
  } else if (command.as<Resize>() != nullptr) {
    write_resize(command, call);
  } else if (command.as<Gather>() != nullptr) {
    write_gather(command, call);
  } else if (command.as<Reduce>() != nullptr) {
    write_reduce(command, call);
  } else if (command.as<Softmax>() != nullptr) {
    write_softmax(command, call);
  } else if (command.as<Norm>() != nullptr) {
    write_norm(command, call);
  } else {
    return write_product(command, context, call);
  }
  return {};
}

void add_window(KernelCall& call, std::string_view name, const Window& window) {
  call.integer(message("{}_size", name), window.size);
  call.integer(message("{}_step", name), window.stride);
  call.integer(message("{}_dilation", name), window.dilation);
  call.integer(message("{}_before", name), window.before);
}

int64_t add_blocks(KernelCall& call, const Shape& shape, int lanes) {
  const int last = shape.rank() - 1;
  const Shape blocks = last < 0 ? shape : with_size(shape, last, divide_up(shape[last], lanes));
  call.sizes("size", shape);
  call.sizes("blocks", blocks);
  call.integer("block_width", lanes);
  return blocks.element_count();
}

}  // namespace linnet::opencl
