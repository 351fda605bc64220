#include "cli/backends.h"

#include "base/status.h"
#include "cli/support/console.h"

namespace linnet::cli {

void BackendFlags::declare(Flags& flags) {
  flags.choices(
      {"--backend", "NAME,...", "cpu (default), reference, xnnpack or opencl, in order of preference"},
      {"cpu", "reference", "xnnpack", "opencl"}, names_);
}

Result<std::vector<Backend>> BackendFlags::create(bool fallback) const {
  std::vector<Backend> backends;
  for (const std::string& name : names_) {
    Result<Backend> backend = create_one(name);
    if (backend) {
      backends.push_back(*std::move(backend));
    } else if (fallback) {
      print_error(message("going on without {}: {}", name, backend.error().message()));
    } else {
      return std::move(backend).error();
    }
  }
  return backends;
}

Result<Backend> BackendFlags::create_one(const std::string& name) const {
  if (name == "cpu") return Backend::cpu();
  if (name == "reference") return Backend::reference();
  return fail(ErrorCode::kUnsupported, "this linnet was built without the {} backend", name);
}

}  // namespace linnet::cli
