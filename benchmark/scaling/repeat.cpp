// Runs a model many times on zeros, and prints as JSON what planning cost and how memory moved.
//
//   linnet_repeat MODEL RUNS [LONGEST]
//
// With LONGEST, the last free axis of every input gets a new random size up to that on each run. Other
// free axes have size 1.

#include <linnet/linnet.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <random>
#include <set>

#include "base/status.h"

namespace linnet {
namespace {

Shape shape_with_length(const TensorInfo& input, int64_t length) {
  Shape shape = input.shape.value_or(Shape());
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == kAnySize) shape[axis] = std::exchange(length, 1);
  }
  return shape;
}

long peak_kibibytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

// Returns the milliseconds that getting ready for the length took.
Result<double> run_once(Session& session, int64_t length) {
  std::vector<InputShape> shapes;
  std::vector<Tensor> tensors;
  std::vector<Input> inputs;
  for (const TensorInfo& input : session.inputs()) {
    shapes.push_back({input.name, shape_with_length(input, length)});
    LINNET_ASSIGN(Tensor zeros, Tensor::zeros(input.type, shapes.back().shape));
    inputs.push_back({input.name, tensors.emplace_back(std::move(zeros))});
  }
  const auto start = std::chrono::steady_clock::now();
  LINNET_TRY(session.prepare(shapes));
  const std::chrono::duration<double, std::milli> planning = std::chrono::steady_clock::now() - start;
  LINNET_TRY(session.run(inputs));
  return planning.count();
}

Status measure(const char* path, int64_t runs, int64_t longest) {
  LINNET_ASSIGN(const Model model, import_model(path));
  LINNET_ASSIGN(Session session, Session::create(model, {.threads = 1}));
  LINNET_ASSIGN(const double first_plan, run_once(session, longest));

  std::mt19937 random(1);
  std::set<int64_t> seen{longest};
  std::vector<double> new_plans;
  long early_peak = 0;
  for (int64_t run = 0; run < runs; ++run) {
    if (run == runs / 10) early_peak = peak_kibibytes();
    const int64_t length = std::uniform_int_distribution<int64_t>(1, longest)(random);
    LINNET_ASSIGN(const double planning, run_once(session, length));
    if (seen.insert(length).second) new_plans.push_back(planning);
  }
  std::ranges::sort(new_plans);
  std::printf(
      R"({"first_plan_ms": %.3f, "median_new_plan_ms": %.3f, "peak_kib_after_a_tenth": %ld, "peak_kib": %ld})"
      "\n",
      first_plan, new_plans.empty() ? 0 : new_plans[new_plans.size() / 2], early_peak, peak_kibibytes());
  return {};
}

}  // namespace
}  // namespace linnet

int main(int argc, char** argv) {
  if (argc != 3 && argc != 4) {
    std::fputs("usage: linnet_repeat MODEL RUNS [LONGEST]\n", stderr);
    return 2;
  }
  const linnet::Status status =
      linnet::measure(argv[1], std::stoll(argv[2]), argc == 4 ? std::max(1LL, std::stoll(argv[3])) : 1);
  if (!status) std::fprintf(stderr, "%s\n", status.error().message().c_str());
  return status ? 0 : 1;
}
