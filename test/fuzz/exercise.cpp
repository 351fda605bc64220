#include "fuzz/exercise.h"

#include <linnet/session.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/data_types.h"
#include "convert/simplify/simplify.h"
#include "ops/validate.h"
#include "session/loaded_model.h"

namespace linnet::fuzz {
namespace {

constexpr size_t kMemoryLimit = size_t{1} << 20;
constexpr int64_t kMaxInputElements = 1 << 14;
constexpr uint64_t kMaxMultiplyAdds = 1 << 20;
constexpr int64_t kFreeSize = 2;
constexpr std::chrono::milliseconds kPatience{100};

// A model may loop for ever, so another thread cancels whatever session has been running for a while.
class Watchdog {
 public:
  ~Watchdog() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    changed_.notify_one();
    thread_.join();
  }

  void watch(Session* session) {
    const std::lock_guard lock(mutex_);
    session_ = session;
    ++generation_;
  }

 private:
  void patrol() {
    std::unique_lock lock(mutex_);
    for (uint64_t seen = 0; !changed_.wait_for(lock, kPatience, [&] { return stopping_; });
         seen = generation_) {
      if (session_ != nullptr && generation_ == seen) session_->cancel();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  Session* session_ = nullptr;
  uint64_t generation_ = 0;
  bool stopping_ = false;
  std::thread thread_{[this] { patrol(); }};
};

void run_once(Session& session) {
  std::vector<Tensor> tensors;
  std::vector<Input> inputs;
  std::vector<InputShape> shapes;
  for (const TensorInfo& info : session.inputs()) {
    std::optional<Tensor> tensor = make_input(info);
    if (!tensor) return;
    shapes.push_back({"", tensor->shape()});
    inputs.push_back({"", tensors.emplace_back(*std::move(tensor))});
  }
  if (!session.prepare(shapes)) return;
  for (const StepInfo& step : session.steps()) {
    if (step.multiply_adds > kMaxMultiplyAdds) return;
  }
  static Watchdog watchdog;
  watchdog.watch(&session);
  static_cast<void>(session.run(inputs));
  watchdog.watch(nullptr);
}

}  // namespace

SharedBytes borrow(const uint8_t* data, size_t size) {
  return {std::as_bytes(std::span(data, size)), nullptr};
}

std::optional<Tensor> make_input(const TensorInfo& info) {
  constexpr int64_t kPattern[] = {1, 2, 0, 1, 3, -1, 2};
  Shape shape = info.shape.value_or(Shape{kFreeSize});
  for (int axis = 0; axis < shape.rank(); ++axis)
    shape[axis] = shape[axis] == kAnySize ? kFreeSize : shape[axis];
  if (shape.element_count() > kMaxInputElements) return std::nullopt;
  Result<Tensor> tensor = Tensor::zeros(info.type, shape);
  if (!tensor) return std::nullopt;
  for (int64_t index = 0; info.type != DataType::kComplex64 && index < shape.element_count(); ++index) {
    store_integer(info.type, tensor->bytes().data(), index, kPattern[index % std::ssize(kPattern)]);
  }
  return *std::move(tensor);
}

void exercise(Result<Module> module, bool simplify_first) {
  if (!module || (simplify_first && !validate(*module))) return;
  if (simplify_first) simplify(*module);
  const Result<Model> model = LoadedModel::create(*std::move(module), "");
  if (!model) return;
  // The baseline instruction set has narrower tiles than the best one, and so other edges.
  for (const auto& [backend, isa] : {std::pair(Backend::cpu(), ""), std::pair(Backend::cpu(), "baseline"),
                                     std::pair(Backend::reference(), "")}) {
    Result<Session> session = Session::create(
        *model, {.threads = 1, .backends = {backend}, .max_isa = isa, .memory_limit = kMemoryLimit});
    const auto start = std::chrono::steady_clock::now();
    if (session) run_once(*session);
    // Each is slower than the one before, and a single step, such as a wide pooling, cannot be cancelled.
    if (std::chrono::steady_clock::now() - start > kPatience) return;
  }
}

void exercise_decoder(Result<Module> module) {
  if (!module) return;
  const Result<Model> model = LoadedModel::create(*std::move(module), "");
  if (!model) return;
  static constexpr int32_t kTokens[] = {0, 2, 1};
  static constexpr int32_t kPosition[] = {0};
  static constexpr int32_t kCapacity[] = {4};
  const TensorView tokens(std::span(kTokens), {std::ssize(kTokens)});
  Result<Session> session = Session::create(*model, {.threads = 1, .memory_limit = kMemoryLimit});
  if (!session) return;
  static_cast<void>(session->run({{"tokens", tokens},
                                  {"position", {std::span(kPosition), {}}},
                                  {"capacity", {std::span(kCapacity), {}}},
                                  {"logit_rows", tokens}}));
}

}  // namespace linnet::fuzz

// A refused allocation is an error that Linnet reports, as it would be under a system's limit.
extern "C" const char* __asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=64:quarantine_size_mb=32";
}
