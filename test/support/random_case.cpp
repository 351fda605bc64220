#include "support/random_case.h"

#include <cmath>

#include "backend/cpu/isa.h"
#include "geometry/shapes.h"

namespace linnet::test {

int64_t RandomCase::awkward_size() {
  return one_in(2) ? between(1, 9) : pick<int64_t>({4, 8, 16, 32, 64, 128}) + between(-1, 1);
}

Shape RandomCase::shape(int rank, int64_t most_elements) {
  for (;;) {
    Shape sizes;
    for (int axis = 0; axis < rank; ++axis) sizes.push_back(rank > 4 ? between(1, 4) : awkward_size());
    if (sizes.element_count() <= most_elements) return sizes;
  }
}

View RandomCase::with_random_layout(Buffer::Kind kind, ElementType type, const Shape& shape) {
  if (one_in(3) || shape.rank() == 0) return list.add_buffer(kind, type, shape);
  Axes order = all_axes(shape.rank());
  if (one_in(2)) std::swap(order[between(0, shape.rank() - 1)], order[shape.rank() - 1]);
  const int axis = between(0, shape.rank() - 1);
  const int64_t step = pick<int64_t>({1, 1, 1, 2, -1});
  const int64_t margin = between(0, 2);
  const Shape stored = with_size(shape, axis, shape[axis] * std::abs(step) + margin);
  const View whole = View::dense_in_order(list.add_buffer(kind, type, stored).buffer, type, stored, order);
  return whole.sliced(axis, step < 0 ? shape[axis] - 1 : margin, shape[axis], step);
}

View RandomCase::input(ElementType type, const Shape& shape) {
  Shape stored = shape;
  const bool broadcast = one_in(4) && shape.element_count() > 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (broadcast && one_in(2)) stored[axis] = 1;
  }
  return with_random_layout(Buffer::Kind::kInput, type, stored).broadcast_to(shape);
}

View RandomCase::output(ElementType type, const Shape& shape) {
  return with_random_layout(Buffer::Kind::kOutput, type, shape);
}

Contents RandomCase::seeded_contents() {
  Contents inputs = seeded_inputs(list, range);
  for (const Command& command : list.commands()) {
    for (const View& view : command.inputs) {
      if (!special_values || !inputs.contains(view.buffer) || view.type != DataType::kFloat32) continue;
      Bytes& bytes = inputs[view.buffer];
      for (int i = 0; i < 3 && !bytes.empty(); ++i) {
        const auto value = pick<float>({NAN, INFINITY, -INFINITY});
        std::memcpy(&bytes[between(0, bytes.size() / sizeof(float) - 1) * sizeof(float)], &value,
                    sizeof(float));
      }
    }
  }
  return inputs;
}

::testing::AssertionResult RandomCase::matches_reference() {
  const Contents inputs = seeded_contents();
  const Result<Execution> expected = execute(list, inputs);
  if (!expected) return ::testing::AssertionFailure() << expected.error().message();
  Contents on_one_thread;
  for (const std::string_view isa : cpu::available_isas()) {
    for (const int threads : {1, 3}) {
      const Result<Execution> actual = execute(list, inputs, {Backend::cpu(), isa, threads});
      if (!actual) return ::testing::AssertionFailure() << actual.error().message();
      if (threads == 1) {
        if (auto same = outputs_match(list, actual->outputs, expected->outputs, tolerance); !same) {
          return same << " with " << isa << ", by " << ::testing::PrintToString(actual->kernels);
        }
        if (same_bits_everywhere && !on_one_thread.empty() && actual->outputs != on_one_thread) {
          return ::testing::AssertionFailure() << isa << " changes the bits";
        }
        on_one_thread = actual->outputs;
      } else if (actual->outputs != on_one_thread) {
        return ::testing::AssertionFailure() << "threads change the bits with " << isa;
      }
    }
  }
  return ::testing::AssertionSuccess();
}

std::vector<std::string> RandomCase::kernels() const {
  const Result<Execution> execution = execute(list, seeded_inputs(list), {Backend::cpu()});
  return execution ? execution->kernels : std::vector{std::string(execution.error().message())};
}

uint32_t seed_count(uint32_t count) {
#if defined(LINNET_EMULATED)
  count = (count + 7) / 8;
#endif
  return count;
}

void check_random_cases(uint32_t count, void (*build)(RandomCase& test)) {
  for (uint32_t seed = 0; seed < seed_count(count); ++seed) {
    RandomCase test(seed);
    build(test);
    std::string commands;
    for (const Command& command : test.list.commands()) commands += "\n" + describe(command);
    ASSERT_TRUE(test.matches_reference()) << "seed " << seed << commands;
  }
}

}  // namespace linnet::test
