// Elementwise programs from 8 bits to 8 bits: tables, sums and products.
#include <cmath>
#include <numeric>

#include "backend/cpu/kernels/vector/block.h"
#include "backend/cpu/step/loop_nest.h"
#include "backend/cpu/tensor/byte_arithmetic.h"
#include "backend/cpu/tensor/byte_types.h"
#include "backend/cpu/tensor/commands.h"
#include "backend/reference/reference.h"

namespace linnet::cpu {
namespace {

using Table = std::array<uint8_t, UINT8_MAX + 1>;

// Rows are cut to this, so that threads can share a long one.
constexpr int64_t kLongestRow = 8192;

enum Operand { kOutput, kFirst, kSecond };

// Whether the view's innermost axis, once merged with the others', is consecutive or else repeats.
bool runs_along(std::vector<View> views, size_t which, bool may_repeat) {
  merge_axes(views);
  const View& view = views[which];
  return view.rank() == 0 || is_consecutive(view, -1) || (may_repeat && view.stride(-1) == 0);
}

// The output and the inputs with their axes merged, so that the last is a row that kernels can take. Only
// the second input may repeat along it.
std::vector<View> rows_of(Schedule& schedule, int32_t time, std::vector<View> views) {
  const auto temporary = [&](const View& view) {
    return schedule.list().temporary_like(views[kOutput], view.type, view.shape);
  };
  if (!runs_along(views, kOutput, false)) {
    // Any layout will do for the temporary, so it takes one that spares the input a copy.
    const View like_input =
        schedule.list().temporary_like(views[kFirst], views[kOutput].type, views[kOutput].shape);
    views[kOutput] = schedule.stage_output(time, views[kOutput], like_input);
  }
  for (size_t i = kFirst; i < views.size(); ++i) {
    if (!runs_along(views, i, i == kSecond))
      views[i] = schedule.stage_input(time, views[i], temporary(views[i]));
  }
  merge_axes(views);
  for (View& view : views) {
    if (view.rank() == 0) view = view.with_axis_inserted(0);
  }
  return views;
}

// Short rows would leave registers part empty and spend their time between calls, so several of them are
// copied together into one.
class RowStep : public NestStep {
 protected:
  // `cycles` is a rough cost of 32 elements.
  RowStep(const Schedule& schedule, const std::vector<View>& views, int64_t cycles)
      : NestStep(views, loops_over(views, views[kOutput].rank() - (joins_rows(views) ? 2 : 1))),
        kernels_(kernels<QuantizedKernels>(schedule.machine())),
        copy_rows_(kernels<MoveKernels>(schedule.machine()).copy_rows),
        operands_(static_cast<int>(views.size())),
        row_(joins_rows(views) ? views[kOutput].size(-1) : 1) {
    constexpr int64_t kElements = 32;
    const bool joins = joins_rows(views);
    const Loop loop = loops_over(views, views[kOutput].rank() - (joins ? 1 : 0)).back();
    for (int i = 0; i < operands_; ++i) strides_[i] = joins ? loop.strides[i] : row_;
    tiling_ = add_tiles(loop, (joins ? kJoinedRow : kLongestRow) / row_);
    split(schedule.machine(), divide_up(tiling_.tile * row_, kElements) * cycles,
          joins ? operands_ * kJoinedRow : 0);
  }

  virtual void run_row(uint8_t* const* data, int64_t count) const = 0;

  const QuantizedKernels& kernels_;

 private:
  static constexpr int64_t kShortRow = 256;
  static constexpr int64_t kJoinedRow = 4096;

  static bool joins_rows(const std::vector<View>& views) {
    return views[kOutput].rank() > 1 && views[kOutput].size(-1) < kShortRow && views.back().stride(-1) != 0;
  }

  void run_at(Cursor& cursor, std::byte* scratch) final {
    const int64_t rows = cursor.count(tiling_);
    const auto copy = [&](uint8_t* to, int64_t to_stride, uint8_t* from, int64_t from_stride) {
      if (to != from) copy_rows_({{to_stride, from_stride}, {1, 1}}, {rows, row_, {to, from}});
    };
    uint8_t* data[kSecond + 1]{};
    for (int i = 0; i < operands_; ++i) {
      data[i] = strides_[i] == row_ ? cursor.data[i] : reinterpret_cast<uint8_t*>(scratch) + i * kJoinedRow;
      if (i != kOutput) copy(data[i], row_, cursor.data[i], strides_[i]);
    }
    run_row(data, rows * row_);
    copy(cursor.data[kOutput], strides_[kOutput], data[kOutput], row_);
  }

  BlockKernel copy_rows_;
  int operands_;
  // The length of the rows that are joined, or else 1, and each operand's distance between them.
  int64_t row_;
  int64_t strides_[kSecond + 1]{};
  Tiling tiling_;
};

class TableStep final : public RowStep {
 public:
  TableStep(const Schedule& schedule, const std::vector<View>& views, const Table& table)
      : RowStep(schedule, views, is_shift(table) ? kShiftCycles : kLookUpCycles),
        table_(table),
        shifts_(is_shift(table)) {
    kernel = shifts_ ? "int8 shift" : "int8 table";
    if (!shifts_) kernels_.arrange_table(table_.data());
  }

 private:
  static constexpr int64_t kShiftCycles = 2;
  static constexpr int64_t kLookUpCycles = 14;

  // True of the casts between int8 and uint8 that many models start and end with.
  static bool is_shift(const Table& table) {
    Table shifted;
    std::iota(shifted.begin(), shifted.end(), table[0]);
    return shifted == table;
  }

  void run_row(uint8_t* const* data, int64_t count) const override {
    if (shifts_) return kernels_.shift(table_[0], data[kFirst], data[kOutput], count);
    kernels_.look_up(table_.data(), data[kFirst], data[kOutput], count);
  }

  Table table_;
  bool shifts_;
};

class ArithmeticStep final : public RowStep {
 public:
  ArithmeticStep(const Schedule& schedule, const std::vector<View>& views, bool multiplies,
                 const ByteArithmetic& arithmetic)
      : RowStep(schedule, views, kCycles),
        function_(multiplies ? kernels_.multiply : kernels_.add),
        arithmetic_(arithmetic) {
    kernel = multiplies ? "int8 multiply" : "int8 add";
    arithmetic_.repeats = views[kSecond].stride(-1) == 0;
  }

 private:
  static constexpr int64_t kCycles = 14;

  void run_row(uint8_t* const* data, int64_t count) const override {
    function_(arithmetic_, data[kFirst], data[kSecond], data[kOutput], count);
  }

  decltype(QuantizedKernels::add) function_;
  ByteArithmetic arithmetic_;
};

bool is_constant_scalar(const View& view, const CommandList& list) {
  const auto [first, last] = view.extent();
  return list.is_constant(view) && last == first + 1;
}

// A view whose elements are a known function of the bytes of one input.
struct Tabulated {
  View view;
  Table table;
};

Tabulated identity_of(const View& view) {
  Tabulated identity{view, {}};
  std::iota(identity.table.begin(), identity.table.end(), 0);
  return identity;
}

// The same elements, whatever the bytes are taken to stand for.
bool same_bytes(const View& a, const View& b) { return is_byte(a.type.data) && a == b.with_type(a.type); }

// Whether the command makes 8-bit elements from nothing but those views and constants.
bool follows_from(const Command& command, const CommandList& list, const View& first, const View& second) {
  return command.as<Elementwise>() != nullptr && is_byte(command.output().type.data) &&
         std::ranges::all_of(command.inputs, [&](const View& view) {
           return is_constant_scalar(view, list) || same_bytes(view, first) || same_bytes(view, second);
         });
}

// The reference backend fills the table, so any program works and gives the same bits everywhere.
Result<Tabulated> tabulate(const Command& original, const CommandList& list, const Tabulated& first,
                           const Tabulated& second) {
  Tabulated result{original.output(), {}};
  const Shape entries{std::ssize(result.table)};
  Command command = original;
  std::vector<const void*> buffers{result.table.data()};
  command.outputs[0] = View::dense(0, result.view.type, entries);
  for (View& view : command.inputs) {
    View replacement = View::dense(static_cast<BufferId>(buffers.size()), view.type, entries);
    if (is_constant_scalar(view, list)) {
      buffers.push_back(list.buffer(view).data.data());
      replacement.offset = view.offset;
      replacement.strides[0] = 0;
    } else {
      buffers.push_back((same_bytes(view, first.view) ? first : second).table.data());
    }
    view = replacement;
  }
  LINNET_ASSIGN(const Allocation scratch, Allocation::create(reference::scratch_bytes(command)));
  LINNET_TRY(reference::run_command(
      command, reinterpret_cast<std::byte* const*>(const_cast<void**>(buffers.data())), scratch.data()));
  return result;
}

const View* varying_input(const Command& command, const CommandList& list) {
  const auto found =
      std::ranges::find_if(command.inputs, [&](const View& view) { return !is_constant_scalar(view, list); });
  return found == command.inputs.end() ? nullptr : &*found;
}

void add_table_step(const Site& site, const View& input, const Tabulated& result,
                    std::vector<int32_t> positions) {
  Schedule& schedule = site.schedule;
  auto step = std::make_unique<TableStep>(schedule, rows_of(schedule, site.position(), {result.view, input}),
                                          result.table);
  step->commands = std::move(positions);
  schedule.add(site.position(), std::move(step));
}

}  // namespace

bool is_byte_function(const Command& command, const CommandList& list) {
  if (command.as<Elementwise>() == nullptr) return false;
  const View* input = varying_input(command, list);
  return input != nullptr && (input->type.quantized() || command.output().type.quantized()) &&
         follows_from(command, list, *input, *input);
}

// Takes the commands that follow for as long as they depend on nothing new, as in x * sigmoid(x).
Status add_byte_table(const Site& site) {
  Schedule& schedule = site.schedule;
  const int32_t position = site.position();
  const CommandList& list = schedule.list();
  const Tabulated input = identity_of(*varying_input(schedule.command(position), list));
  LINNET_ASSIGN(Tabulated result, tabulate(schedule.command(position), list, input, input));
  std::vector<int32_t> positions{position};
  schedule.take(position, position);
  while (const std::optional<int32_t> next = schedule.sole_reader(positions.back())) {
    const Command& command = schedule.command(*next);
    if (!follows_from(command, list, input.view, result.view) || !schedule.can_take(*next, position) ||
        command.output().buffer == input.view.buffer) {
      break;
    }
    LINNET_ASSIGN(result, tabulate(command, list, input, result));
    schedule.take(*next, position);
    positions.push_back(*next);
  }
  add_table_step(site, input.view, result, std::move(positions));
  return {};
}

Status add_fused_byte_table(const Site& site, const Command& fused, std::vector<int32_t> positions) {
  const Tabulated input = identity_of(*varying_input(fused, site.list()));
  LINNET_ASSIGN(const Tabulated result, tabulate(fused, site.list(), input, input));
  add_table_step(site, input.view, result, std::move(positions));
  return {};
}

bool is_byte_arithmetic(const Command& command, const CommandList& /*list*/) {
  return arithmetic_of(command).has_value();
}

Status add_byte_arithmetic(const Site& site) {
  Arithmetic arithmetic = *arithmetic_of(site.command);
  const auto views = [&] {
    return std::vector{arithmetic.output, arithmetic.inputs[0], arithmetic.inputs[1]};
  };
  if (!runs_along(views(), kFirst, false)) arithmetic.swap_inputs();
  const std::vector<View> rows = rows_of(site.schedule, site.position(), views());
  return site.add(
      std::make_unique<ArithmeticStep>(site.schedule, rows, arithmetic.multiplies, arithmetic.for_kernel()));
}

}  // namespace linnet::cpu
