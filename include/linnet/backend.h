// Where a session runs its work.
//
// A Backend is an opaque handle that its own library makes. Copies are cheap and share the backend,
// which any number of sessions and threads may use at once. A session keeps its backends alive.
#pragma once

#include <linnet/export.h>

#include <memory>
#include <string_view>

namespace linnet {

class BackendFactory;

class LINNET_API Backend {
 public:
  // Linnet's own SIMD kernels.
  static Backend cpu();
  // Plain, slow code that takes everything and fuses nothing.
  static Backend reference();

  std::string_view name() const;

 private:
  friend class BackendFactory;
  explicit Backend(std::shared_ptr<const BackendFactory> factory) : factory_(std::move(factory)) {}

  std::shared_ptr<const BackendFactory> factory_;
};

}  // namespace linnet
