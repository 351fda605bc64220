// linnet convert: imports a model and saves it as a .lnn file.
#include <linnet/convert.h>

#include "base/status.h"
#include "cli/model_output.h"
#include "cli/subcommand.h"
#include "cli/support/console.h"

namespace linnet::cli {
namespace {

class Convert : public Subcommand {
 public:
  void declare(Flags& flags) override {
    flags.text({"MODEL", "FILE", "A .tflite, .onnx, .gguf or .lnn file, or a Hugging Face folder",
                /*required=*/true},
               source_);
    output_.declare(flags);
    flags.choice({"--weights", "fp16|int8|int4", "Store large weights in a smaller type"},
                 {"fp16", "int8", "int4"}, weights_);
  }

  Status run() override {
    LINNET_TRY(output_.check_against(source_));
    LINNET_ASSIGN(const Model model, import_model(source_, {.weights = weight_format()}));
    LINNET_TRY(output_.check_against(model));
    // An application may have functions for them, so the file is still of use.
    if (const Status operators = check_operators(model); !operators)
      print_error(message("warning: {}", operators.error().message()));
    return output_.save(model);
  }

 private:
  WeightFormat weight_format() const {
    if (weights_ == "fp16") return WeightFormat::kFloat16;
    if (weights_ == "int8") return WeightFormat::kInt8;
    if (weights_ == "int4") return WeightFormat::kInt4;
    return WeightFormat::kAsGiven;
  }

  std::string source_;
  ModelOutput output_;
  std::string weights_;
};

}  // namespace

std::unique_ptr<Subcommand> make_convert() { return std::make_unique<Convert>(); }

}  // namespace linnet::cli
