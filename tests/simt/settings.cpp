// PARSIMONY_WARP_ORDER=forward|reverse|random sets the order of turns for a whole test run.
#include <cstdlib>
#include <map>

#include "tests/simt/simt.h"

namespace {

const bool order_is_set = [] {
  const std::map<std::string, simt::Order> orders = {{"forward", simt::Order::forward},
                                                     {"reverse", simt::Order::reverse},
                                                     {"random", simt::Order::random}};
  const char* name = std::getenv("PARSIMONY_WARP_ORDER");
  if (name) simt::settings.order = orders.at(name);
  return name != nullptr;
}();

}  // namespace
