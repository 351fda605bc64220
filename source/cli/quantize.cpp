// linnet quantize: turns a float model into an int8 one, calibrated on a folder of samples.
#include <linnet/convert.h>
#include <unistd.h>

#include <cstdio>

#include "base/status.h"
#include "base/thread_pool.h"
#include "cli/model_output.h"
#include "cli/quantize/sample_folder.h"
#include "cli/quantize/verdict.h"
#include "cli/subcommand.h"
#include "cli/support/console.h"
#include "cli/support/timings.h"

namespace linnet::cli {
namespace {

// Writes to standard error: a bar on a terminal, which it leaves clear, and elsewhere a line now and then.
class ProgressDisplay {
 public:
  ~ProgressDisplay() {
    if (is_terminal_) std::fputs("\r\033[K", stderr);
  }

  void show(double done) {
    constexpr size_t kWidth = 40;
    constexpr double kMillisecondsPerLine = 5000;
    const std::string percent = fixed(100 * done, 0);
    if (percent == shown_ || (!is_terminal_ && since_shown_.milliseconds() < kMillisecondsPerLine)) return;
    shown_ = percent;
    since_shown_ = {};
    std::string bar(static_cast<size_t>(done * kWidth), '#');
    bar.resize(kWidth, '.');
    const std::string text =
        is_terminal_ ? message("\rquantizing [{}] {}%", bar, percent) : message("quantizing: {}%\n", percent);
    std::fputs(text.c_str(), stderr);
  }

 private:
  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  std::string shown_;
  Stopwatch since_shown_;
};

void mention_skipped(const std::vector<std::string>& files) {
  if (files.empty()) return;
  print_error(message("skipped what is no .npy file, PNG or JPEG: {}{}", printable(files.front()),
                      files.size() > 1 ? message(" and {} more", files.size() - 1) : ""));
}

class Quantize : public Subcommand {
 public:
  void declare(Flags& flags) override {
    constexpr double kMostDecibels = 1000;
    flags.text({"MODEL", "FILE", "A float .tflite, .onnx or .lnn file", /*required=*/true}, source_);
    flags.text(
        {"--calibration", "DIR", "A folder of typical inputs: .npy files or pictures", /*required=*/true},
        folder_);
    output_.declare(flags);
    flags.real({"--min-snr", "DB", "The signal-to-noise ratio that every output must reach (default: 15)"},
               -kMostDecibels, kMostDecibels, options_.min_snr_db);
    flags.texts({"--keep-fp32", "NODE ...", "Nodes that stay in float32"}, options_.float32_nodes);
    flags.toggle("--json", "Print the verdict as one JSON object", json_);
    flags.integer({"--threads", "N", "The number of threads (default: one per performance core)"}, 0,
                  ThreadPool::kMaxThreads, options_.threads);
    input_flags_.declare_all_but_files(flags);
  }

  Status run() override {
    LINNET_TRY(output_.check_against(source_));
    LINNET_ASSIGN(const Model model, import_model(source_));
    LINNET_TRY(check_operators(model));
    LINNET_TRY(output_.check_against(model));
    LINNET_ASSIGN(const QuantizedModel quantized, quantize(model));
    LINNET_TRY(json_ ? finish_with_json(quantized) : finish_with_text(quantized));
    if (quantized.verdict.meets_target) return {};
    return fail(ErrorCode::kUnsupported, "{}: {}", printable(source_),
                describe_miss(quantized.verdict, options_.min_snr_db));
  }

 private:
  Result<QuantizedModel> quantize(const Model& model) const {
    LINNET_ASSIGN(SampleFolder samples, SampleFolder::open(folder_, model, input_flags_));
    mention_skipped(samples.skipped());
    ProgressDisplay display;
    QuantizeOptions options = options_;
    options.progress = [&](double done) { display.show(done); };
    return quantize_model(model, samples.calibration_set(), options);
  }

  Status finish_with_text(const QuantizedModel& quantized) const {
    print_verdict(quantized, options_.min_snr_db);
    return quantized.verdict.meets_target ? output_.save(quantized.model) : Status();
  }

  Status finish_with_json(const QuantizedModel& quantized) const {
    const bool writes = quantized.verdict.meets_target;
    if (writes) LINNET_TRY(save_model(quantized.model, output_.path()));
    Json json = verdict_json(quantized, options_.min_snr_db);
    json.set("file", writes ? Json(output_.path()) : Json());
    print_line(json.text());
    return {};
  }

  std::string source_;
  std::string folder_;
  ModelOutput output_;
  QuantizeOptions options_;
  bool json_ = false;
  InputFlags input_flags_;
};

}  // namespace

std::unique_ptr<Subcommand> make_quantize() { return std::make_unique<Quantize>(); }

}  // namespace linnet::cli
