#include "convert/destination.h"

#include <filesystem>

#include "base/file.h"
#include "base/status.h"
#include "convert/language/import_language.h"
#include "convert/onnx/import_onnx.h"
#include "convert/tflite/import_tflite.h"
#include "format/lnn.h"
#include "session/loaded_model.h"

namespace linnet {
namespace {

Error refusal(const std::string& path, std::string_view victim) {
  return fail(ErrorCode::kInvalidArgument, "{}: the output would replace {}; choose another name",
              printable(path), victim);
}

Status check_contents(const std::string& path) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return {};
  // A file that cannot be read may be a model too.
  LINNET_ASSIGN(const SharedBytes file, map_file(path));
  if (is_lnn(file.span())) return {};
  if (is_tflite(file.span())) return refusal(path, "a TFLite model");
  if (is_gguf(file.span())) return refusal(path, "a GGUF model");
  if (is_onnx(file.span())) return refusal(path, "an ONNX model");
  return {};
}

}  // namespace

Status check_destination(const Model& model, const std::string& path) {
  if (LoadedModel::of(model).module.files.includes(path))
    return refusal(path, "a file that the model was read from");
  return check_contents(path);
}

Status check_destination(const std::string& source, const std::string& path) {
  if (std::error_code ignored; std::filesystem::equivalent(source, path, ignored))
    return refusal(path, "the model");
  return check_contents(path);
}

}  // namespace linnet
