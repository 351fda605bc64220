// The way of a file to a Model and back: recognise, import, validate, simplify; and save.
#include <linnet/convert.h>

#include <filesystem>
#include <new>

#include "base/file.h"
#include "base/status.h"
#include "convert/onnx/import_onnx.h"
#include "convert/quantize/weights.h"
#include "convert/simplify/simplify.h"
#include "convert/tflite/import_tflite.h"
#include "format/foreign_file.h"
#include "format/lnn.h"
#include "ops/validate.h"
#include "session/loaded_model.h"

namespace linnet {
namespace {

Result<Module> translate(const SharedBytes& file, const std::string& path) {
  if (is_tflite(file.span())) return import_tflite(file);
  if (const auto description = describe_foreign_file(file.span())) {
    return fail(ErrorCode::kInvalidModel, "{}", *description);
  }
  if (is_onnx(file.span())) {
    const std::filesystem::path folder = std::filesystem::path(path).parent_path();
    return import_onnx(file, folder.empty() ? "." : folder.string());
  }
  return fail(ErrorCode::kInvalidModel, "not a TFLite, ONNX or .lnn model");
}

Result<Module> read_module(const SharedBytes& file, const std::string& path, const ImportOptions& options) {
  const bool is_converted = is_lnn(file.span());
  if (is_converted && options.weights == WeightFormat::kAsGiven) return read_lnn(file);
  LINNET_ASSIGN(Module module, is_converted ? read_lnn(file) : translate(file, path));
  LINNET_TRY(validate(module));
  if (!is_converted) LINNET_TRY(simplify(module));
  LINNET_TRY(store_weights_as(module, options.weights));
  return module;
}

}  // namespace

Result<Model> import_model(const std::string& path, const ImportOptions& options) try {
  LINNET_ASSIGN(const SharedBytes file, map_file(path));
  Result<Module> module = read_module(file, path, options);
  if (!module) return at(printable(path), module.error());
  return LoadedModel::create(*std::move(module), path);
} catch (const std::bad_alloc&) {
  return fail(ErrorCode::kOutOfMemory, "{}: there is not enough memory to import it", printable(path));
}

Status save_model(const Model& model, const std::string& path) try {
  return write_lnn(LoadedModel::of(model).module, path);
} catch (const std::bad_alloc&) {
  return fail(ErrorCode::kOutOfMemory, "{}: there is not enough memory to write it", printable(path));
}

}  // namespace linnet
