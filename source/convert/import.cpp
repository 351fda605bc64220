// The way of a file to a Model and back: recognise, import, validate, simplify; and save.
#include <linnet/convert.h>

#include <filesystem>
#include <new>

#include "base/status.h"
#include "convert/destination.h"
#include "convert/language/import_language.h"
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
  if (is_onnx(file.span())) return import_onnx(file, path);
  return fail(ErrorCode::kInvalidModel, "not a TFLite, ONNX, GGUF or .lnn model");
}

Result<Module> read_module(const SharedBytes& file, const std::string& path, const ImportOptions& options) {
  if (is_gguf(file.span())) return import_gguf(file, path, options.weights);
  const bool is_converted = is_lnn(file.span());
  LINNET_ASSIGN(Module module, is_converted ? read_lnn(file) : translate(file, path));
  LINNET_TRY(validate(module));
  if (!is_converted) simplify(module);
  LINNET_TRY(store_weights_as(module, options.weights));
  return module;
}

}  // namespace

Result<Model> import_model(const std::string& path, const ImportOptions& options) try {
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    LINNET_ASSIGN(Module module, import_folder(path, options.weights));
    return LoadedModel::create(std::move(module), path);
  }
  SourceFiles files;
  LINNET_ASSIGN(const SharedBytes file, files.read(path));
  const bool as_stored = is_lnn(file.span()) && options.weights == WeightFormat::kAsGiven;
  Result<Module> module = as_stored ? read_lnn(file) : read_module(file, path, options);
  if (!module) return at(printable(path), module.error());
  module->files.add(files);
  return LoadedModel::create(*std::move(module), path,
                             as_stored ? LoadedModel::Origin::kLnnFile : LoadedModel::Origin::kOther);
} catch (const std::bad_alloc&) {
  return fail(ErrorCode::kOutOfMemory, "{}: there is not enough memory to import it", printable(path));
}

Status save_model(const Model& model, const std::string& path) try {
  const LoadedModel& loaded = LoadedModel::of(model);
  if (loaded.origin == LoadedModel::Origin::kLnnFile && loaded.module.files.includes_unchanged(path)) {
    // The file holds this very model already.
    return loaded.module.files.check_unchanged();
  }
  LINNET_TRY(check_destination(model, path));
  return write_lnn(loaded.module, path);
} catch (const std::bad_alloc&) {
  return fail(ErrorCode::kOutOfMemory, "{}: there is not enough memory to write it", printable(path));
}

}  // namespace linnet
