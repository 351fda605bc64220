// What a backend is: something that says which commands it takes, and turns a run of them into steps.
#pragma once

#include <linnet/session.h>

#include "backend/step.h"
#include "backend/weight_cache.h"
#include "geometry/command_list.h"

namespace linnet {

// What a session lends its backends. All of it outlives them and their steps.
struct BackendEnvironment {
  const SessionOptions& options;
  ThreadPool& pool;
  WeightCache& weights;
};

// Commands [first, last) of a list, all placed on one backend.
struct CommandRun {
  // Whether a command outside the run, or the caller, reads or writes the buffer. If not, the backend may
  // keep it in any form, or never store it.
  bool escapes(BufferId buffer) const {
    return static_cast<size_t>(buffer) < escaping.size() && escaping[buffer];
  }

  // The backend may add buffers, but leaves the commands as they are.
  CommandList& list;
  int32_t first;
  int32_t last;
  const std::vector<bool>& escaping;
};

// One session's instance of a backend. Between runs of commands, buffers are in the host's memory.
class Compiler {
 public:
  virtual ~Compiler() = default;

  // Success, or a kUnsupported error whose message says why not.
  virtual Status accepts(const Command& command, const CommandList& list) const = 0;

  // Whether accepted commands that lie between other backends' are worth the transfers in and out.
  virtual bool worth_running(std::span<const Command> /*island*/) const { return true; }

  // Appends the steps for commands that it has accepted. They do not refer to the list afterwards.
  virtual Status compile(const CommandRun& run, Steps& steps) = 0;
};

// What a Backend handle points to.
class BackendFactory {
 public:
  static Backend handle(std::shared_ptr<const BackendFactory> factory) { return Backend(std::move(factory)); }
  static const BackendFactory& of(const Backend& backend) { return *backend.factory_; }

  virtual ~BackendFactory() = default;

  virtual std::string_view name() const = 0;
  virtual Result<std::unique_ptr<Compiler>> create(const BackendEnvironment& environment) const = 0;
};

// Stands in for a backend that could not be made. It declines everything, so plans give `cause` as the
// reason.
Backend missing_backend(std::string name, const Error& cause);

// Records in `step` that it carries out that command and touches all of its buffers.
void add_command(Step& step, const CommandList& list, int32_t position);

// The step for a Host command, which is the same on every backend that takes one.
std::unique_ptr<Step> make_host_step(const CommandList& list, int32_t position);

}  // namespace linnet
