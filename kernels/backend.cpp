#include "kernels/backend.h"

namespace parsimony {

void Backend::run(const Operation& operation) {
  std::visit([this](const auto& op) { dispatch(AnyOperation::of(op)); }, operation);
}

}  // namespace parsimony
