// The CPU backend: hands each command to the family of kernels that takes it.
#include "backend/cpu/family.h"
#include "backend/cpu/isa.h"

namespace linnet {
namespace cpu {
namespace {

class CpuCompiler final : public Compiler {
 public:
  CpuCompiler(const BackendEnvironment& environment, Isa isa) : environment_(environment), isa_(isa) {}

  Status accepts(const Command& command, const CommandList& list) const override {
    if (vector_accepts(command, list) || dense_accepts(command, list) || integer_accepts(command, list)) {
      return {};
    }
    const View& main = command.inputs.empty() ? command.output() : command.inputs.front();
    return fail(ErrorCode::kUnsupported, "it has no kernel for this {} from {} to {}", kind_name(command),
                main.type.data, command.output().type.data);
  }

  Status compile(const CommandRun& run, Steps& steps) override {
    Schedule schedule(run, environment_, isa_);
    for (int32_t position = run.first; position < run.last; ++position) {
      if (schedule.taken(position)) continue;
      const Command& command = schedule.command(position);
      if (integer_accepts(command, run.list)) {
        LINNET_TRY(compile_integer(schedule, position));
      } else if (dense_accepts(command, run.list)) {
        LINNET_TRY(compile_dense(schedule, position));
      }
    }
    for (int32_t position = run.last - 1; position >= run.first; --position) {
      if (!schedule.taken(position)) LINNET_TRY(compile_vector(schedule, position));
    }
    schedule.finish(steps);
    return run.list.status();
  }

 private:
  BackendEnvironment environment_;
  Isa isa_;
};

class CpuFactory final : public BackendFactory {
 public:
  std::string_view name() const override { return "cpu"; }

  Result<std::unique_ptr<Compiler>> create(const BackendEnvironment& environment) const override {
    LINNET_ASSIGN(const Isa isa, select_isa(environment.options.max_isa));
    return std::unique_ptr<Compiler>(new CpuCompiler(environment, isa));
  }
};

}  // namespace
}  // namespace cpu

Backend Backend::cpu() { return BackendFactory::handle(std::make_shared<cpu::CpuFactory>()); }

}  // namespace linnet
