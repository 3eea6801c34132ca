// PARSIMONY_WARP_ORDER=forward|reverse|random sets the order of turns for a whole test run, and
// PARSIMONY_CAPABILITY=75|86|90 the kind of card. PARSIMONY_NEWEST_CODE=75 is a build for that
// architecture alone. PARSIMONY_PLANT="wrong|idle|fault|crash OPERATION [CANDIDATE]" spoils
// kernels.
#include <cstdio>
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
  if (const char* number = std::getenv("PARSIMONY_NEWEST_CODE"))
    simt::settings.newest_code = std::stoi(number);
  const std::map<std::string, simt::Plant> plants = {{"wrong", simt::Plant::wrong},
                                                     {"idle", simt::Plant::idle},
                                                     {"fault", simt::Plant::fault},
                                                     {"crash", simt::Plant::crash}};
  if (const char* words = std::getenv("PARSIMONY_PLANT"); words && *words != 0) {
    const std::string text = words, plant = text.substr(0, text.find(' '));
    if (!plants.contains(plant) || plant == text) {
      std::fputs("PARSIMONY_PLANT takes wrong, idle, fault or crash, and then an operation\n",
                 stderr);
      std::exit(2);
    }
    simt::settings.plant = plants.at(plant);
    simt::settings.victim = text.substr(plant.size() + 1);
  }
  return name != nullptr;
}();

}  // namespace
