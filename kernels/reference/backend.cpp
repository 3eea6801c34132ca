#include "kernels/cpu/in_process_backend.h"

namespace parsimony {
namespace {

class ReferenceBackend final : public InProcessBackend {
 public:
  std::string kind() const override { return "reference"; }
  std::string description() const override { return "reference loops"; }

 private:
  void perform(const AnyOperation& operation) override { perform_plainly(operation); }
};

}  // namespace

std::unique_ptr<Backend> open_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace parsimony
