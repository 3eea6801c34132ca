#include "kernels/reflection.h"

#include <map>

namespace parsimony {

void relocate(const Access& access, const Relocation& relocation) {
  for (const Access::Bytes& array : access.bytes()) {
    void* const address = relocation(array.begin);
    std::memcpy(const_cast<void*>(array.pointer), &address, sizeof address);
  }
}

static std::map<std::string, Reflection>& reflections() {
  static std::map<std::string, Reflection> by_type;
  return by_type;
}

const Reflection* Reflection::listed(const Reflection& reflection) {
  return &reflections().try_emplace(reflection.type, reflection).first->second;
}

const Reflection* Reflection::find(const std::string& type) {
  const auto found = reflections().find(type);
  return found == reflections().end() ? nullptr : &found->second;
}

}  // namespace parsimony
