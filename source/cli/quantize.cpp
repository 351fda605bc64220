// linnet quantize: turns a float model into an int8 one, calibrated on a folder of samples.
#include <linnet/convert.h>
#include <linnet/quantize.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "base/status.h"
#include "cli/input_flags.h"
#include "cli/io/input_file.h"
#include "cli/model_output.h"
#include "cli/subcommand.h"
#include "cli/support/console.h"

namespace linnet::cli {
namespace {

namespace fs = std::filesystem;

// The folder's entries by name, without those that Unix or Windows hides.
Result<std::vector<fs::path>> list_samples(const std::string& folder) {
  std::error_code error;
  std::vector<fs::path> samples;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with('.') && name != "Thumbs.db" && name != "desktop.ini")
      samples.push_back(entry.path());
  }
  if (error)
    return fail(ErrorCode::kIo, "{}: cannot list the folder: {}", printable(folder), error.message());
  if (samples.empty()) {
    return fail(ErrorCode::kInvalidArgument, "{}: the folder is empty; it needs .npy files or pictures",
                printable(folder));
  }
  std::ranges::sort(samples);
  return samples;
}

// A sample is a file or, as a model with several inputs needs, a folder of input_0.npy, input_1.npy and so
// on.
Result<InputSet> read_sample(const fs::path& sample, std::span<const TensorInfo> inputs,
                             const PictureOptions& pictures) {
  const bool is_folder = fs::is_directory(sample);
  if (!is_folder && inputs.size() != 1) {
    return fail(
        ErrorCode::kOperandCount,
        "{}: the model has {} inputs, so each sample must be a folder of input_0.npy, input_1.npy, ...",
        printable(sample.string()), inputs.size());
  }
  InputSet set;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const fs::path file = is_folder ? sample / message("input_{}.npy", index) : sample;
    LINNET_ASSIGN(Tensor tensor, read_input_file(file.string(), inputs[index], pictures));
    set.add(inputs[index].name, std::move(tensor));
  }
  return set;
}

// Draws on standard error, if that is a terminal, and leaves the line clear.
class ProgressBar {
 public:
  ~ProgressBar() {
    if (visible_) std::fputs("\r\033[K", stderr);
  }

  void show(double done) const {
    constexpr size_t kWidth = 40;
    std::string bar(static_cast<size_t>(done * kWidth), '#');
    bar.resize(kWidth, '.');
    if (visible_) std::fputs(message("\rcalibrating [{}] {}%", bar, fixed(100 * done, 0)).c_str(), stderr);
  }

 private:
  bool visible_ = isatty(STDERR_FILENO) != 0;
};

void print_layers(const std::vector<LayerReport>& layers) {
  Table table("<<<>");
  table.add_row({"node", "operator", "type", "signal/noise"});
  for (const LayerReport& layer : layers) {
    table.add_row({printable(layer.node), layer.op, layer.quantized ? "int8" : "float32",
                   fixed(layer.signal_to_noise_db, 1) + " dB"});
  }
  table.print();
}

class Quantize : public Subcommand {
 public:
  void declare(Flags& flags) override {
    flags.text({"MODEL", "FILE", "A float .tflite, .onnx or .lnn file", /*required=*/true}, source_);
    flags.text(
        {"--calibration", "DIR", "A folder of typical inputs: .npy files or pictures", /*required=*/true},
        folder_);
    output_.declare(flags);
    flags.texts({"--keep-fp32", "NODE ...", "Nodes that stay in float32"}, float32_nodes_);
    pictures_.declare(flags);
  }

  Status run() override {
    LINNET_TRY(output_.check_against(source_));
    LINNET_ASSIGN(const Model model, import_model(source_));
    LINNET_TRY(check_operators(model));
    LINNET_TRY(output_.check_against(model));
    LINNET_ASSIGN(const QuantizedModel quantized, quantize(model));
    print_layers(quantized.layers);
    return output_.save(quantized.model);
  }

 private:
  Result<QuantizedModel> quantize(const Model& model) const {
    LINNET_ASSIGN(const std::vector<fs::path> samples, list_samples(folder_));
    InputSet current;
    // What an error is about, unless it says so itself.
    std::string subject = source_;
    const auto sample = [&](size_t index) -> Result<std::span<const Input>> {
      subject.clear();
      LINNET_ASSIGN(current, read_sample(samples[index], model.inputs(), pictures_));
      subject = samples[index].string();
      return current.inputs();
    };
    const ProgressBar bar;
    const auto progress = [&](double done) {
      subject = source_;
      bar.show(done);
    };
    Result<QuantizedModel> quantized =
        quantize_model(model, {samples.size(), sample}, {float32_nodes_, progress});
    if (quantized || subject.empty()) return quantized;
    return at(printable(subject), quantized.error());
  }

  std::string source_;
  std::string folder_;
  ModelOutput output_;
  std::vector<std::string> float32_nodes_;
  PictureOptions pictures_;
};

}  // namespace

std::unique_ptr<Subcommand> make_quantize() { return std::make_unique<Quantize>(); }

}  // namespace linnet::cli
