#include "delegate/settings.h"

#include <charconv>
#include <cstdio>

#include "base/status.h"

namespace linnet::delegate {
namespace {

Error bad_value(std::string_view key, std::string_view value, std::string_view wanted) {
  return fail(ErrorCode::kInvalidArgument, "option {} is {}, but must be {}", key, Quoted{value}, wanted);
}

// Python's interpreter spells its booleans with a capital.
Result<bool> read_flag(std::string_view key, std::string_view value) {
  if (value == "true" || value == "True" || value == "1") return true;
  if (value == "false" || value == "False" || value == "0") return false;
  return bad_value(key, value, "true or false");
}

Result<int> read_count(std::string_view key, std::string_view value) {
  int count = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), count);
  if (error == std::errc() && end == value.data() + value.size() && count >= 0) return count;
  return bad_value(key, value, "a whole number");
}

Result<Backend> backend_named(std::string_view name) {
  if (name == "cpu") return Backend::cpu();
  if (name == "reference") return Backend::reference();
  return bad_value("backends", name, "a comma list of cpu, reference, xnnpack and opencl");
}

Result<std::vector<Backend>> read_backends(std::string_view list) {
  std::vector<Backend> backends;
  for (size_t start = 0; start <= list.size();) {
    const size_t end = std::min(list.find(',', start), list.size());
    LINNET_ASSIGN(Backend backend, backend_named(list.substr(start, end - start)));
    backends.push_back(std::move(backend));
    start = end + 1;
  }
  return backends;
}

}  // namespace

Status Settings::set(std::string_view key, std::string_view value) {
  if (key == "backends") {
    LINNET_ASSIGN(session.backends, read_backends(value));
  } else if (key == "threads") {
    LINNET_ASSIGN(session.threads, read_count(key, value));
    interpreter_threads = false;
  } else if (key == "precision") {
    if (value != "fp32" && value != "fp16") return bad_value(key, value, "fp32 or fp16");
    session.precision = value == "fp16" ? Precision::kFloat16 : Precision::kFloat32;
  } else if (key == "cache-dir") {
    session.cache_dir = value;
  } else if (key == "no-fallback") {
    LINNET_ASSIGN(const bool strict, read_flag(key, value));
    session.fallback = !strict;
  } else if (key == "log") {
    LINNET_ASSIGN(logging, read_flag(key, value));
  } else {
    return fail(
        ErrorCode::kInvalidArgument,
        "there is no option {}; there are backends, threads, precision, cache-dir, no-fallback and log",
        Quoted{key});
  }
  return {};
}

void Settings::log(const std::string& line) const {
  if (logging) std::fprintf(stderr, "linnet: %s\n", line.c_str());
}

}  // namespace linnet::delegate
