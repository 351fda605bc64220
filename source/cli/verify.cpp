// linnet verify: checks a backend against the reference backend, and against the source framework's outputs.
#include <linnet/convert.h>

#include <algorithm>

#include "base/status.h"
#include "cli/assignments.h"
#include "cli/input_flags.h"
#include "cli/io/input_file.h"
#include "cli/io/npy.h"
#include "cli/session_flags.h"
#include "cli/subcommand.h"
#include "cli/support/console.h"
#include "cli/verify/diagnosis.h"
#include "session/loaded_model.h"

namespace linnet::cli {
namespace {

// As shares of a tensor's largest magnitude.
constexpr double kFloat32Tolerance = 1e-3;
constexpr double kFloat16Tolerance = 2e-2;
// Runtimes round quantized models differently, and the differences grow from layer to layer.
constexpr double kQuantizedTolerance = 1e-1;

bool is_quantized(const Model& model) {
  return std::ranges::any_of(LoadedModel::of(model).module.graphs, [](const Graph& graph) {
    return std::ranges::any_of(graph.values, [](const Value& value) { return value.type.quantized(); });
  });
}

class Verify : public Subcommand {
 public:
  void declare(Flags& flags) override {
    input_flags_.declare(flags);
    flags.texts({"--expect", "[NAME=]FILE ...", "Outputs from the source framework, as .npy files"},
                expected_paths_);
    flags.real({"--tolerance", "SHARE",
                "The error to allow, as a share of a tensor's largest value (default: 0.001)"},
               0, 1, tolerance_);
    session_flags_.declare(flags);
  }

  Status run() override {
    LINNET_ASSIGN(const Model model, import_model(session_flags_.model_path()));
    LINNET_ASSIGN(const SessionOptions options, session_flags_.options(/*backends_must_start=*/true));
    LINNET_ASSIGN(Session session, Session::create(model, options));
    LINNET_ASSIGN(const InputSet inputs, input_flags_.load(session.inputs()));
    LINNET_ASSIGN(const Outputs outputs, session.run(inputs.inputs()));
    session_flags_.report_fallback(session);

    const double usual = options.precision == Precision::kFloat16 ? kFloat16Tolerance : kFloat32Tolerance;
    LINNET_ASSIGN(
        const std::string unexpected,
        check_expected(session, outputs, tolerance_or(is_quantized(model) ? kQuantizedTolerance : usual)));
    LINNET_ASSIGN(const Diagnosis diagnosis, diagnose(model, options, inputs.inputs(), tolerance_or(usual)));
    for (size_t i = 0; i < outputs.size(); ++i)
      print_line(comparison(session, i, "reference", diagnosis.outputs[i]));
    for (const std::string& remark : diagnosis.remarks) print_line(remark);

    const std::string& fault = diagnosis.fault.empty() ? unexpected : diagnosis.fault;
    if (!fault.empty())
      return fail(ErrorCode::kInvalidModel, "{}: {}", printable(session_flags_.model_path()), fault);
    print_line("ok");
    return {};
  }

 private:
  double tolerance_or(double usual) const { return tolerance_ < 0 ? usual : tolerance_; }

  static std::string comparison(const Session& session, size_t output, std::string_view other,
                                const Difference& difference) {
    return message("output {} {} against {}: {}", output, Quoted{session.outputs()[output].name},
                   printable(other), difference.describe());
  }

  // Prints each comparison, and returns the first that fails.
  Result<std::string> check_expected(const Session& session, const Outputs& outputs, double tolerance) const {
    LINNET_ASSIGN(const Assignments paths, assign(expected_paths_, session.outputs(), "output"));
    std::string first_fault;
    for (size_t i = 0; i < paths.size(); ++i) {
      if (!paths[i]) continue;
      LINNET_ASSIGN(Tensor expected, read_npy(*paths[i]));
      // An array that cannot be made to fit is compared as it is, so that the line says how it differs.
      const TensorInfo wanted{.type = outputs[i].type(), .shape = outputs[i].shape()};
      if (Result<Tensor> fitted = fit_array(expected, wanted)) expected = *std::move(fitted);
      const Difference difference =
          compare(outputs[i], expected, session.outputs()[i].quantization, tolerance);
      const std::string line = comparison(session, i, *paths[i], difference);
      print_line(line);
      if (!difference.acceptable() && first_fault.empty()) first_fault = line;
    }
    return first_fault;
  }

  SessionFlags session_flags_;
  InputFlags input_flags_;
  std::vector<std::string> expected_paths_;
  double tolerance_ = -1;
};

}  // namespace

std::unique_ptr<Subcommand> make_verify() { return std::make_unique<Verify>(); }

}  // namespace linnet::cli
