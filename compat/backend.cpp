// Back ends that were written for an earlier release take operations through run() and dispatch().
#include "compat/kernels/host_backend.h"

namespace parsimony {

template <class... Ops>
static void find_among(const AnyOperation& operation, std::optional<std::variant<Ops...>>& found) {
  ((operation.as<Ops>() ? void(found.emplace(*operation.as<Ops>())) : void()), ...);
}

std::optional<Operation> as_variant(const AnyOperation& operation) {
  std::optional<Operation> found;
  find_among(operation, found);
  return found;
}

void Backend::submit(const AnyOperation& operation) {
  lacks_submit_ = true;
  const std::optional<Operation> listed = as_variant(operation);
  listed ? run(*listed) : dispatch(operation);
}

void Backend::dispatch(const AnyOperation& operation) {
  if (lacks_submit_) throw std::runtime_error(kind() + " cannot run " + operation.name);
  submit(operation);
}

void Backend::run(const Operation& operation) { dispatch(AnyOperation::of(operation)); }

void HostBackend::perform(const AnyOperation& operation) {
  const std::optional<Operation> listed = as_variant(operation);
  listed ? execute(*listed) : execute_any(operation);
}

void HostBackend::execute_any(const AnyOperation& operation) { perform_plainly(operation); }

}  // namespace parsimony
