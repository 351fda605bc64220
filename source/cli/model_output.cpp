#include "cli/model_output.h"

#include <linnet/convert.h>

#include <filesystem>

#include "base/status.h"
#include "cli/support/console.h"

namespace linnet::cli {

void ModelOutput::declare(Flags& flags) {
  flags.text({"-o,--output", "FILE", "The .lnn file to write", /*required=*/true}, path_);
}

Status ModelOutput::check_against(const std::string& source) const {
  if (std::error_code ignored; !std::filesystem::equivalent(source, path_, ignored)) return {};
  return fail(ErrorCode::kInvalidArgument, "{}: the output would replace the model; choose another name",
              printable(path_));
}

Status ModelOutput::save(const Model& model) const {
  LINNET_TRY(save_model(model, path_));
  print_line(message("wrote {} ({})", printable(path_), byte_text(std::filesystem::file_size(path_))));
  return {};
}

}  // namespace linnet::cli
