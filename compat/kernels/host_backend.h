// The base of a back end on the host, as earlier releases had it.
#pragma once

#include "kernels/cpu/in_process_backend.h"

namespace parsimony {

class HostBackend : public InProcessBackend {
 private:
  void perform(const AnyOperation& operation) final;
  virtual void execute(const Operation& operation) = 0;
  virtual void execute_any(const AnyOperation& operation);
};

}  // namespace parsimony
