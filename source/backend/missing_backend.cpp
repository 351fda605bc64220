#include "backend/backend.h"

namespace linnet {
namespace {

class MissingFactory final : public BackendFactory {
 public:
  MissingFactory(std::string name, std::string cause) : name_(std::move(name)), cause_(std::move(cause)) {}

  std::string_view name() const override { return name_; }

  Result<std::unique_ptr<Compiler>> create(const BackendEnvironment& /*environment*/) const override {
    return Error(ErrorCode::kDevice, cause_);
  }

 private:
  std::string name_;
  std::string cause_;
};

}  // namespace

Backend missing_backend(std::string name, const Error& cause) {
  return BackendFactory::handle(std::make_shared<MissingFactory>(std::move(name), cause.message()));
}

}  // namespace linnet
