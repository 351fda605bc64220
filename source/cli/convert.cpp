// linnet convert: imports a model and saves it as a .lnn file.
#include <linnet/convert.h>

#include <filesystem>

#include "base/status.h"
#include "cli/subcommand.h"
#include "cli/support/console.h"

namespace linnet::cli {
namespace {

class Convert : public Subcommand {
 public:
  void declare(Flags& flags) override {
    flags.text({"MODEL", "FILE", "A .tflite, .onnx or .lnn file", /*required=*/true}, source_);
    flags.text({"-o,--output", "FILE", "The .lnn file to write", /*required=*/true}, destination_);
    flags.choice({"--weights", "fp16|int8|int4", "Store large weights in a smaller type"},
                 {"fp16", "int8", "int4"}, weights_);
  }

  Status run() override {
    if (std::error_code ignored; std::filesystem::equivalent(source_, destination_, ignored)) {
      return fail(ErrorCode::kInvalidArgument, "{}: the output would replace the model; choose another name",
                  printable(destination_));
    }
    LINNET_ASSIGN(const Model model, import_model(source_, {.weights = weight_format()}));
    LINNET_TRY(save_model(model, destination_));
    print_line(message("wrote {} ({})", printable(destination_),
                       byte_text(std::filesystem::file_size(destination_))));
    return {};
  }

 private:
  WeightFormat weight_format() const {
    if (weights_ == "fp16") return WeightFormat::kFloat16;
    if (weights_ == "int8") return WeightFormat::kInt8;
    if (weights_ == "int4") return WeightFormat::kInt4;
    return WeightFormat::kAsGiven;
  }

  std::string source_;
  std::string destination_;
  std::string weights_;
};

}  // namespace

std::unique_ptr<Subcommand> make_convert() { return std::make_unique<Convert>(); }

}  // namespace linnet::cli
