#include "cli/session_flags.h"

#include <linnet/convert.h>

#include "backend/cpu/isa.h"
#include "base/status.h"
#include "base/thread_pool.h"

namespace linnet::cli {

void SessionFlags::declare(Flags& flags) {
  flags.text(
      {"MODEL", "FILE", "A .lnn, .tflite, .onnx or .gguf file, or a Hugging Face folder", /*required=*/true},
      model_path_);
  backends_.declare(flags);
  flags.toggle("--no-fallback", "Fail if the chosen backends decline any part of the model", no_fallback_);
  flags.text({"--signature", "NAME", "Call the model by one of its signatures"}, options_.signature);
  flags.integer({"--threads", "N",
                 "The number of threads (default: one per performance core, within a container's CPU quota)"},
                0, ThreadPool::kMaxThreads, options_.threads);
  flags.parsed({"--isa", "NAME", "The widest instruction set to use, such as baseline, avx2 or avx512"},
               [this](const std::string& name) {
                 options_.max_isa = name;
                 const Result<std::string_view> chosen = cpu::choose_isa(name);
                 return chosen ? std::string() : chosen.error().message();
               });
  flags.choice({"--precision", "fp32|fp16|strict-fp32",
                "fp16 allows half precision; strict-fp32 ignores a model's wish for less (default: fp32)"},
               {"fp32", "fp16", "strict-fp32"}, precision_);
  flags.texts({"--keep-fp32", "NODE ...", "Nodes that stay in float32 under --precision fp16"},
              options_.float32_nodes);
  flags.byte_count(
      {"--memory-limit", "SIZE", "The most memory for tensors and scratch space, such as 256MiB"},
      options_.memory_limit);
  flags.text({"--cache-dir", "DIR", "Keep packed weights and compiled programs here between starts"},
             options_.cache_dir);
}

Result<SessionOptions> SessionFlags::options(bool backends_must_start) const {
  SessionOptions options = options_;
  options.fallback = !no_fallback_;
  if (precision_ == "fp16") options.precision = Precision::kFloat16;
  if (precision_ == "strict-fp32") options.precision = Precision::kStrictFloat32;
  LINNET_ASSIGN(options.backends, backends_.create(options.fallback && !backends_must_start));
  return options;
}

Result<OpenModel> SessionFlags::open(bool profile) const {
  LINNET_ASSIGN(Model model, import_model(model_path_));
  LINNET_ASSIGN(SessionOptions session_options, options());
  session_options.profile = profile;
  LINNET_ASSIGN(Session session, Session::create(model, session_options));
  return OpenModel{std::move(model), std::move(session)};
}

Result<text::LanguageModel> SessionFlags::open_language_model() const {
  LINNET_ASSIGN(const Model model, import_model(model_path_));
  Result<text::LanguageModel> language_model = text::LanguageModel::from_model(model);
  if (!language_model) return at(printable(model_path_), language_model.error());
  return language_model;
}

}  // namespace linnet::cli
