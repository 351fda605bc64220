// Measures whether a session is a polite guest: `linnet_manners MODEL`, for a model with fixed input shapes.
//
// Its threads must use no CPU from 1 ms after a run, and two of them on one core must take at most 1.2 times
// as long as one. Exits with 1 if either is missed.
#include <linnet/convert.h>
#include <linnet/linnet.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;

constexpr int kTries = 41;
constexpr double kMostSlowdown = 1.2;
// The two clocks of other_threads_microseconds are not read at the same instant.
constexpr double kClockNoiseMicroseconds = 5;

template <typename T>
T checked(linnet::Result<T> result) {
  if (result) return *std::move(result);
  std::fprintf(stderr, "%s\n", std::string(result.error().message()).c_str());
  std::exit(1);
}

double microseconds(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) * 1e6 + static_cast<double>(time.tv_nsec) / 1e3;
}

double other_threads_microseconds() {
  return microseconds(CLOCK_PROCESS_CPUTIME_ID) - microseconds(CLOCK_THREAD_CPUTIME_ID);
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

class Runner {
 public:
  Runner(const linnet::Model& model, int threads)
      : session_(checked(linnet::Session::create(model, {.threads = threads}))) {
    for (const linnet::TensorInfo& input : model.inputs()) {
      tensors_.push_back(checked(linnet::Tensor::zeros(input.type, input.shape.value_or(linnet::Shape{}))));
      inputs_.push_back({{}, tensors_.back()});
    }
    run();
  }

  // Returns the microseconds that it took.
  double run() {
    const double start = microseconds(CLOCK_MONOTONIC);
    checked(session_.run(inputs_));
    return microseconds(CLOCK_MONOTONIC) - start;
  }

 private:
  linnet::Session session_;
  std::vector<linnet::Tensor> tensors_;
  std::vector<linnet::Input> inputs_;
};

bool rests_when_idle(const linnet::Model& model) {
  Runner runner(model, 2);
  std::vector<double> busy(kTries);
  std::vector<double> idle(kTries);
  for (int i = 0; i < kTries; ++i) {
    const double before = other_threads_microseconds();
    runner.run();
    std::this_thread::sleep_for(1ms);
    const double after = other_threads_microseconds();
    std::this_thread::sleep_for(20ms);
    busy[i] = after - before;
    idle[i] = std::max(0.0, other_threads_microseconds() - after);
  }
  std::printf("worker's CPU time: %.0f us up to 1 ms after a run, %.0f us in the next 20 ms (medians)\n",
              median(busy), median(idle));
  return median(idle) <= kClockNoiseMicroseconds;
}

bool shares_a_core(const linnet::Model& model) {
  cpu_set_t one_core;
  CPU_ZERO(&one_core);
  CPU_SET(sched_getcpu(), &one_core);
  if (sched_setaffinity(0, sizeof one_core, &one_core) != 0) {
    std::perror("cannot keep to one core");
    return false;
  }
  Runner one(model, 1);
  Runner two(model, 2);
  std::vector<double> alone(kTries);
  std::vector<double> together(kTries);
  for (int i = 0; i < kTries; ++i) {
    // The pause keeps the worker from taking any of the single thread's time.
    std::this_thread::sleep_for(2ms);
    alone[i] = one.run();
    std::this_thread::sleep_for(2ms);
    together[i] = two.run();
  }
  const double slowdown = median(together) / median(alone);
  std::printf("on one core: %.0f us with one thread, %.0f us with two, %.2fx (medians)\n", median(alone),
              median(together), slowdown);
  return slowdown <= kMostSlowdown;
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 2) {
    std::fputs("usage: linnet_manners MODEL\n", stderr);
    return 2;
  }
  const linnet::Model model = checked(linnet::import_model(arguments[1]));
  const bool rests = rests_when_idle(model);
  return shares_a_core(model) && rests ? 0 : 1;
}
