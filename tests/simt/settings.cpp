// PARSIMONY_WARP_ORDER=forward|reverse|random sets the order of turns for a whole test run, and
// PARSIMONY_CAPABILITY=75|86|90 the kind of card.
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
  if (const char* number = std::getenv("PARSIMONY_CAPABILITY"))
    simt::settings.capability = std::stoi(number);
  return name != nullptr;
}();

}  // namespace
