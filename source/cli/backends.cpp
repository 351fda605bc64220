#include "cli/backends.h"

#include <linnet/opencl.h>
#include <linnet/xnnpack.h>

#include <algorithm>
#include <climits>
#include <cstdlib>

#include "backend/backend.h"
#include "base/status.h"
#include "cli/support/console.h"

namespace linnet::cli {
namespace {

// The user's cache folder for Linnet, or nothing.
[[maybe_unused]] std::string user_cache_dir() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache != '\0') return message("{}/linnet", cache);
  const char* home = std::getenv("HOME");
  return home != nullptr && *home != '\0' ? message("{}/.cache/linnet", home) : "";
}

}  // namespace

void BackendFlags::declare(Flags& flags) {
  flags.choices(
      {"--backend", "NAME,...", "cpu (default), reference, xnnpack or opencl, in order of preference"},
      {"cpu", "reference", "xnnpack", "opencl"}, names_);
  flags.integer({"--device", "N", "The OpenCL device, as `linnet devices` numbers them (default: 0)"}, 0,
                INT_MAX, device_);
}

Result<std::vector<Backend>> BackendFlags::create(bool fallback) const {
  std::vector<Backend> backends;
  for (const std::string& name : names_) {
    Result<Backend> backend = create_one(name);
    if (backend) {
      backends.push_back(*std::move(backend));
    } else if (fallback) {
      print_error(message("going on without {}: {}", name, backend.error().message()));
      backends.push_back(missing_backend(name, backend.error()));
    } else {
      return std::move(backend).error();
    }
  }
  return backends;
}

void BackendFlags::report_fallback(const Session& session) const {
  if (names_.empty()) return;
  const std::vector<StepInfo> steps = session.steps();
  const auto fell_back = [this](const StepInfo& step) {
    return std::ranges::count(names_, step.backend) == 0;
  };
  const auto first = std::ranges::find_if(steps, fell_back);
  if (first == steps.end()) return;
  print_error(message("{} of {} steps fell back to another backend; `inspect --plan` says why{}",
                      std::ranges::count_if(steps, fell_back), steps.size(),
                      first->refusals.empty() ? "" : ", such as: " + printable(first->refusals.front())));
}

Result<Backend> BackendFlags::create_one(const std::string& name) const {
  if (name == "cpu") return Backend::cpu();
  if (name == "reference") return Backend::reference();
#ifdef LINNET_HAS_OPENCL
  if (name == "opencl")
    return opencl_backend({.device = static_cast<size_t>(device_), .cache_dir = user_cache_dir()});
#endif
#ifdef LINNET_HAS_XNNPACK
  if (name == "xnnpack") return xnnpack_backend();
#endif
  return fail(ErrorCode::kUnsupported, "this linnet was built without the {} backend", name);
}

}  // namespace linnet::cli
