// linnet devices: lists the OpenCL devices, with the numbers that --device takes.
#include <linnet/opencl.h>

#include "base/status.h"
#include "cli/subcommand.h"
#include "cli/support/console.h"

namespace linnet::cli {
namespace {

class Devices final : public Subcommand {
 public:
  void declare(Flags& /*flags*/) override {}

  Status run() override {
#ifdef LINNET_HAS_OPENCL
    LINNET_ASSIGN(const std::vector<OpenClDevice> devices, opencl_devices());
    Table table("><<><<");
    table.add_row({"device", "name", "kind", "memory", "platform", "driver"});
    for (size_t position = 0; const OpenClDevice& device : devices) {
      table.add_row({message("{}", position++), printable(device.name), device.is_gpu ? "GPU" : "other",
                     byte_text(device.memory_bytes), printable(device.platform),
                     printable(device.driver_version)});
    }
    table.print();
    return {};
#else
    return fail(ErrorCode::kUnsupported, "this linnet was built without the opencl backend");
#endif
  }
};

}  // namespace

std::unique_ptr<Subcommand> make_devices() { return std::make_unique<Devices>(); }

}  // namespace linnet::cli
