// linnet bench: times a model's start and its runs, whole and step by step.
#include <sys/resource.h>

#include <fstream>

#include "base/file.h"
#include "base/function_ref.h"
#include "base/status.h"
#include "cli/input_flags.h"
#include "cli/session_flags.h"
#include "cli/steps.h"
#include "cli/subcommand.h"
#include "cli/support/console.h"
#include "cli/support/timings.h"
#include "cli/token_bench.h"
#include "convert/destination.h"

namespace linnet::cli {
namespace {

constexpr double kMillisecondsPerSecond = 1e3;
constexpr double kMicrosecondsPerMillisecond = 1e3;
constexpr int kMostRuns = 100'000'000;
// Without --runs, the model runs for this long, and at least this often.
constexpr double kDefaultMilliseconds = 1000;
constexpr size_t kFewestDefaultRuns = 10;
constexpr size_t kFewestDefaultTokenRuns = 3;

uint64_t peak_resident_bytes() {
#ifdef __linux__
  // Here getrusage would report the parent process's peak, if that was higher.
  constexpr uint64_t kKibibyte = 1024;
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  uint64_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes * kKibibyte;
#else
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<uint64_t>(usage.ru_maxrss);
#endif
}

// A step's part in the mean run.
struct TimedStep {
  StepInfo info;
  double milliseconds = 0;
  double share = 0;
  double gflops = 0;
};

// What the steps have done between two snapshots of the same plan, which were `runs` runs apart.
std::vector<TimedStep> steps_between(const std::vector<StepInfo>& before, std::vector<StepInfo> after,
                                     size_t runs) {
  constexpr double kGigaflopsPerMultiplyAdd = 2e-9;
  double total = 0;
  for (size_t i = 0; i < after.size(); ++i) {
    if (before.size() == after.size() && before[i].calls <= after[i].calls) {
      after[i].seconds -= before[i].seconds;
      after[i].calls -= before[i].calls;
    }
    total += after[i].seconds;
  }
  std::vector<TimedStep> steps;
  for (const StepInfo& info : after) {
    TimedStep& step = steps.emplace_back(TimedStep{info});
    if (info.seconds <= 0) continue;
    step.milliseconds = info.seconds * kMillisecondsPerSecond / static_cast<double>(runs);
    step.share = info.seconds / total;
    step.gflops = kGigaflopsPerMultiplyAdd * static_cast<double>(info.multiply_adds) *
                  static_cast<double>(info.calls) / info.seconds;
  }
  return steps;
}

struct Measurement {
  double load_ms = 0;
  double first_run_ms = 0;
  Timings runs;
  uint64_t peak_rss_bytes = 0;
  std::vector<TimedStep> steps;
  // Null unless it is of a language model.
  const TokenBench* tokens = nullptr;
};

void print_profile(const std::vector<TimedStep>& steps) {
  Table table(">>>><<<");
  table.add_row({"step", "ms", "share", "GFLOP/s", "backend", "kernel", "nodes"});
  for (size_t i = 0; i < steps.size(); ++i) {
    const TimedStep& step = steps[i];
    table.add_row({std::to_string(i), fixed(step.milliseconds, 4), fixed(100 * step.share, 1) + "%",
                   step.gflops > 0 ? fixed(step.gflops, 1) : "", step.info.backend,
                   printable(step.info.kernel), node_summary(step.info)});
  }
  table.print();
  print_line();
}

void print_summary(const Measurement& measured, const Session& session) {
  const auto time = [](double milliseconds) { return fixed(milliseconds, 3) + " ms"; };
  print_line(message("{} runs, threads {}, isa {}", measured.runs.count(), session.threads(), session.isa()));
  Table table("<>");
  table.add_row({"median", time(measured.runs.median())});
  table.add_row({"min", time(measured.runs.fastest())});
  table.add_row({"p90", time(measured.runs.p90())});
  table.add_row({"load", time(measured.load_ms)});
  table.add_row({"first run", time(measured.first_run_ms)});
  table.add_row({"arena", byte_text(session.arena_bytes())});
  table.add_row({"peak memory", byte_text(measured.peak_rss_bytes)});
  if (measured.tokens != nullptr) measured.tokens->add_rows(table);
  table.print();
}

Json timed_step_json(const TimedStep& step) {
  Json json = step_json(step.info);
  json.set("mean_ms", step.milliseconds);
  json.set("share", step.share);
  json.set("gflops", step.gflops);
  return json;
}

Json summary_json(const Measurement& measured, const Session& session) {
  Json json = Json::object({{"median_ms", measured.runs.median()},
                            {"min_ms", measured.runs.fastest()},
                            {"p90_ms", measured.runs.p90()},
                            {"load_ms", measured.load_ms},
                            {"first_run_ms", measured.first_run_ms},
                            {"runs", measured.runs.count()},
                            {"arena_bytes", session.arena_bytes()},
                            {"peak_rss_bytes", measured.peak_rss_bytes},
                            {"isa", session.isa()},
                            {"threads", session.threads()}});
  if (measured.tokens != nullptr) measured.tokens->add_members(json);
  return json;
}

// The mean run in the Trace Event Format, with its steps laid end to end.
Status write_trace(const std::vector<TimedStep>& steps, const std::string& path) {
  Json events = Json::array();
  double start = 0;
  for (const TimedStep& step : steps) {
    const double duration = step.milliseconds * kMicrosecondsPerMillisecond;
    events.push_back(Json::object({{"name", step.info.kernel},
                                   {"cat", step.info.backend},
                                   {"ph", "X"},
                                   {"ts", start},
                                   {"dur", duration},
                                   {"pid", 1},
                                   {"tid", 1},
                                   {"args", timed_step_json(step)}}));
    start += duration;
  }
  const std::string text = Json::object({{"traceEvents", events}}).text();
  const std::span<const std::byte> pieces[] = {std::as_bytes(std::span(text))};
  return write_file(path, pieces);
}

class Bench : public Subcommand {
 public:
  void declare(Flags& flags) override {
    input_flags_.declare(flags);
    token_bench_.declare(flags);
    flags.integer({"--runs", "N", "How many runs to time after the first (default: a second's worth)"}, 1,
                  kMostRuns, runs_);
    flags.toggle("--profile", "Give each step's time, share and GFLOP/s", profile_);
    flags.text({"--trace", "FILE", "Write the steps as a trace for Perfetto"}, trace_path_);
    flags.toggle("--json", "Print one JSON object", json_);
    session_flags_.declare(flags);
  }

  Status run() override {
    if (token_bench_.is_asked_for()) return run_tokens();
    Measurement measured;
    const Stopwatch opening;
    LINNET_ASSIGN(OpenModel opened, session_flags_.open(times_steps()));
    measured.load_ms = opening.milliseconds();
    if (!input_flags_.has_files() && TokenBench::suits(opened.model)) return run_tokens();
    if (!trace_path_.empty()) LINNET_TRY(check_destination(opened.model, trace_path_));
    LINNET_ASSIGN(const InputSet inputs, input_flags_.load(opened.session.inputs()));
    const Stopwatch preparing;
    LINNET_TRY(opened.session.prepare(inputs.shapes()));
    measured.load_ms += preparing.milliseconds();
    const auto run_once = [&]() -> Status {
      LINNET_TRY(opened.session.run(inputs.inputs()));
      return {};
    };
    LINNET_TRY(measure(opened.session, run_once, measured));
    return report(measured, opened.session);
  }

 private:
  Status run_tokens() {
    Measurement measured{.tokens = &token_bench_};
    const Stopwatch opening;
    LINNET_TRY(token_bench_.open(session_flags_, times_steps()));
    measured.load_ms = opening.milliseconds();
    if (!trace_path_.empty()) LINNET_TRY(check_destination(token_bench_.model(), trace_path_));
    LINNET_TRY(measure(token_bench_.session(), [&] { return token_bench_.run(); }, measured));
    return report(measured, token_bench_.session());
  }

  Status report(const Measurement& measured, const Session& session) const {
    session_flags_.report_fallback(session);
    if (!trace_path_.empty()) LINNET_TRY(write_trace(measured.steps, trace_path_));
    if (json_) {
      Json json = summary_json(measured, session);
      if (profile_) json.set("steps", Json::array_of(measured.steps, timed_step_json));
      print_line(json.text());
    } else {
      if (profile_) print_profile(measured.steps);
      print_summary(measured, session);
    }
    return {};
  }

  bool times_steps() const { return profile_ || !trace_path_.empty(); }

  bool wants_more(const Measurement& measured, const Stopwatch& elapsed) const {
    const size_t runs = measured.runs.count();
    if (runs_ > 0) return runs < static_cast<size_t>(runs_);
    return runs < (measured.tokens != nullptr ? kFewestDefaultTokenRuns : kFewestDefaultRuns) ||
           elapsed.milliseconds() < kDefaultMilliseconds;
  }

  Status measure(const Session& session, FunctionRef<Status()> run_once, Measurement& measured) const {
    const Stopwatch first_run;
    LINNET_TRY(run_once());
    measured.first_run_ms = first_run.milliseconds();

    const std::vector<StepInfo> before = times_steps() ? session.steps() : std::vector<StepInfo>();
    for (const Stopwatch all_runs; wants_more(measured, all_runs);) {
      const Stopwatch one_run;
      LINNET_TRY(run_once());
      measured.runs.add(one_run.milliseconds());
    }
    measured.peak_rss_bytes = peak_resident_bytes();
    if (times_steps()) measured.steps = steps_between(before, session.steps(), measured.runs.count());
    return {};
  }

  SessionFlags session_flags_;
  InputFlags input_flags_;
  TokenBench token_bench_;
  int runs_ = 0;
  bool profile_ = false;
  std::string trace_path_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Subcommand> make_bench() { return std::make_unique<Bench>(); }

}  // namespace linnet::cli
