#include "support/command_check.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <new>
#include <random>

#include "backend/backend.h"
#include "base/block_types.h"

namespace linnet::test {
namespace {

// All ones is a NaN in every float type.
constexpr int kPoison = 0xFF;

// Memory that ends exactly after `bytes`, and starts `skew` past a multiple of kAlignment.
std::shared_ptr<std::byte> exact_block(size_t bytes, size_t skew) {
  constexpr std::align_val_t kAligned{kAlignment};
  auto* start = static_cast<std::byte*>(::operator new(skew + bytes, kAligned));
  std::memset(start, kPoison, skew + bytes);
  return {start + skew, [start](std::byte*) { ::operator delete(start, kAligned); }};
}

// The type of the first view of each buffer.
std::map<BufferId, ElementType> buffer_types(const CommandList& list) {
  std::map<BufferId, ElementType> types;
  for (const Command& command : list.commands()) {
    for (const View& view : command.inputs) types.emplace(view.buffer, view.type);
    for (const View& view : command.outputs) types.emplace(view.buffer, view.type);
  }
  types.erase(kNoBuffer);
  return types;
}

int64_t element_count(DataType type, size_t bytes) {
  return static_cast<int64_t>(bytes) * CHAR_BIT / bit_width(type);
}

// The memory of one execution.
class Memory {
 public:
  Memory(const CommandList& list, const Contents& inputs, const Steps& steps)
      : addresses_(list.buffers().size()) {
    const auto types = buffer_types(list);
    for (const auto& step : steps) {
      for (const BufferId id : step->reads) provide(list, id, types);
      for (const BufferId id : step->writes) provide(list, id, types);
    }
    for (const auto& [id, bytes] : inputs) {
      if (addresses_[id] != nullptr) std::ranges::copy(bytes, addresses_[id]);
    }
  }

  std::byte* const* addresses() const { return addresses_.data(); }

 private:
  void provide(const CommandList& list, BufferId id, const std::map<BufferId, ElementType>& types) {
    if (addresses_[id] != nullptr) return;
    const Buffer& buffer = list.buffers()[id];
    const bool aligned = buffer.kind == Buffer::Kind::kTemporary || !types.contains(id);
    blocks_.push_back(exact_block(buffer.bytes, aligned ? 0 : alignment_of(types.at(id).data)));
    addresses_[id] = blocks_.back().get();
    if (buffer.is_constant()) std::copy_n(buffer.data.data(), buffer.bytes, addresses_[id]);
  }

  std::vector<std::byte*> addresses_;
  std::vector<std::shared_ptr<std::byte>> blocks_;
};

Result<Steps> compile(Compiler& compiler, CommandList& list) {
  for (const Command& command : list.commands()) LINNET_TRY(compiler.accepts(command, list));
  std::vector<bool> escaping;
  for (const Buffer& buffer : list.buffers()) escaping.push_back(buffer.kind != Buffer::Kind::kTemporary);
  Steps steps;
  LINNET_TRY(compiler.compile({list, 0, static_cast<int32_t>(list.commands().size()), escaping}, steps));
  return steps;
}

bool element_matches(ElementType type, const std::byte* actual, const std::byte* expected, int64_t index,
                     const Tolerance& tolerance) {
  if (!is_float(type.data) && !type.quantized()) {
    return load_integer(type.data, actual, index) == load_integer(type.data, expected, index);
  }
  const double got = load_real(type.data, actual, index);
  const double wanted = load_real(type.data, expected, index);
  if (std::isnan(wanted)) return std::isnan(got);
  if (std::isinf(wanted)) return got == wanted;
  return std::abs(got - wanted) <=
         (type.quantized() ? tolerance.steps : tolerance.absolute + tolerance.relative * std::abs(wanted));
}

std::string describe_all(const CommandList& list) {
  std::string text;
  for (const Command& command : list.commands()) text += "\n  " + describe(command);
  return text;
}

// Records of any bits, but for float16 terms that keep the weights below about 1. Some of those are 0.
Bytes seeded_records(DataType type, int64_t count, uint32_t seed) {
  const BlockType& records = block_type(type);
  Bytes bytes = seeded_bytes(DataType::kUInt8, static_cast<int64_t>(byte_size(type, count)), {0, 255}, seed);
  const double steps = records.record_length > records.block_length ? 64 : 1;
  std::minstd_rand engine(seed);
  for (size_t start = 0; start < bytes.size(); start += records.record_bytes) {
    std::byte* terms = &bytes[start + (type == kQ6_K ? records.record_bytes - sizeof(Float16) : 0)];
    for (int term = 0; term < (records.has_offsets ? 2 : 1); ++term) {
      const double part = (static_cast<int>(engine() % 41) - 20) / 41.0;
      store_real(DataType::kFloat16, terms, term, part / steps / (term == 0 ? records.middle() : 1));
    }
  }
  return bytes;
}

}  // namespace

Bytes seeded_bytes(ElementType type, int64_t count, Range range, uint32_t seed) {
  if (is_block_type(type.data)) return seeded_records(type.data, count, seed);
  if (type.data == DataType::kComplex64) return seeded_bytes(DataType::kFloat32, 2 * count, range, seed);
  if (type.data == DataType::kBool) range = {0, 1};
  if (type.quantized()) {
    range = {static_cast<double>(lowest_value(type.data)), static_cast<double>(highest_value(type.data))};
  }
  const bool real = is_float(type.data);
  std::minstd_rand engine(seed);
  // The first number of this generator is small whenever the seed is.
  engine.discard(1);
  const double step = (range.high - range.low + (real ? 0 : 1)) / std::minstd_rand::modulus;
  Bytes bytes(byte_size(type.data, count));
  for (int64_t i = 0; i < count; ++i) {
    const double value = range.low + static_cast<double>(engine()) * step;
    store_real(type.data, bytes.data(), i, real ? value : std::floor(value));
  }
  return bytes;
}

View add_weights(CommandList& list, ElementType type, const Shape& shape, std::span<const std::byte> bytes) {
  const auto block = exact_block(bytes.size(), alignment_of(type.data));
  std::ranges::copy(bytes, block.get());
  return list.add_buffer(Buffer::Kind::kWeights, type, shape, {{block.get(), bytes.size()}, block});
}

View seeded_weights(CommandList& list, ElementType type, const Shape& shape, Range range) {
  constexpr uint32_t kSeedSpacing = 7919;
  const auto seed = static_cast<uint32_t>(list.buffers().size() + 1) * kSeedSpacing;
  return add_weights(list, type, shape, seeded_bytes(type, shape.element_count(), range, seed));
}

Contents seeded_inputs(const CommandList& list, Range range, uint32_t seed) {
  std::mt19937 seeds(seed);
  Contents inputs;
  for (const auto& [id, type] : buffer_types(list)) {
    const Buffer& buffer = list.buffers()[id];
    if (buffer.kind != Buffer::Kind::kInput) continue;
    inputs[id] = seeded_bytes(type, element_count(type.data, buffer.bytes), range, seeds());
  }
  return inputs;
}

Result<Execution> execute(CommandList list, const Contents& inputs, const Target& target) {
  LINNET_TRY(list.status());
  const SessionOptions options{
      .threads = target.threads, .max_isa = std::string(target.isa), .precision = target.precision};
  LINNET_ASSIGN(const auto pool, ThreadPool::create(target.threads));
  WeightCache weights;
  LINNET_ASSIGN(const auto compiler, BackendFactory::of(target.backend).create({options, *pool, weights}));
  LINNET_ASSIGN(const Steps steps, compile(*compiler, list));

  const Memory memory(list, inputs, steps);
  Execution execution;
  for (const auto& step : steps) {
    const auto scratch = exact_block(step->scratch_bytes, 0);
    LINNET_TRY(step->run({memory.addresses(), scratch.get(), *pool}));
    execution.kernels.push_back(step->kernel);
  }
  for (BufferId id = 0; id < static_cast<BufferId>(list.buffers().size()); ++id) {
    const std::byte* data = memory.addresses()[id];
    if (list.buffers()[id].kind != Buffer::Kind::kOutput || data == nullptr) continue;
    execution.outputs[id] = Bytes(data, data + list.buffers()[id].bytes);
  }
  return execution;
}

::testing::AssertionResult outputs_match(const CommandList& list, const Contents& actual,
                                         const Contents& expected, const Tolerance& tolerance) {
  if (expected.empty()) return ::testing::AssertionFailure() << "the commands write no output buffer";
  const auto types = buffer_types(list);
  for (const auto& [id, bytes] : expected) {
    if (!actual.contains(id)) return ::testing::AssertionFailure() << "buffer " << id << " was not written";
    ElementType type = types.at(id);
    if (type.data == DataType::kComplex64) type = DataType::kFloat32;
    const std::byte* got = actual.at(id).data();
    const int64_t count = element_count(type.data, bytes.size());
    for (int64_t i = 0; i < count; ++i) {
      if (element_matches(type, got, bytes.data(), i, tolerance)) continue;
      return ::testing::AssertionFailure()
             << "element " << i << " of buffer " << id << " is " << load_real(type.data, got, i) << ", not "
             << load_real(type.data, bytes.data(), i) << describe_all(list);
    }
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult matches_reference(const CommandList& list, const Target& target,
                                             const Tolerance& tolerance, Range range) {
  const Contents inputs = seeded_inputs(list, range);
  const Result<Execution> expected = execute(list, inputs);
  if (!expected) return ::testing::AssertionFailure() << "reference: " << expected.error().message();
  const Result<Execution> actual = execute(list, inputs, target);
  ::testing::AssertionResult result =
      actual ? outputs_match(list, actual->outputs, expected->outputs, tolerance)
             : ::testing::AssertionFailure() << actual.error().message() << describe_all(list);
  if (!result) result << "\n  on \"" << target.isa << "\" with " << target.threads << " threads";
  return result;
}

}  // namespace linnet::test
