#include "kernels/host_backend.h"

namespace parsimony {
namespace {

class ReferenceBackend final : public HostBackend {
 public:
  std::string kind() const override { return "reference"; }
  std::string description() const override { return "reference loops"; }

 private:
  void execute(const Operation& operation) override {
    std::visit([](const auto& op) { reference::run(op); }, operation);
  }
};

}  // namespace

std::unique_ptr<Backend> open_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace parsimony
