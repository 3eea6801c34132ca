// Reads a Python pickle (protocols 2 to 5) as data. A call in it is kept as a record of its
// arguments and never made, so nothing in the file can run.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace parsimony {

class Pickle {
 public:
  struct Value {
    enum class Kind { none, integer, text, list, dict, global, call };
    Kind kind = Kind::none;
    std::int64_t integer = 0;
    std::string_view text = {};      // a string's bytes, or a global's name
    std::vector<Value*> items = {};  // a dict: key, value, ...; a call: callable, arguments, state

    const Value& item(std::size_t i) const;
    const Value& entry(std::string_view key) const;
  };

  // A NumPy array of integers, in C order.
  struct Array {
    std::vector<std::int64_t> shape;
    int item_bytes;
    std::string_view bytes;
  };

  // The values point into `bytes`.
  explicit Pickle(std::string_view bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const Value& root() const { return *root_; }
  static Array array(const Value& value);
  // From a list or an array.
  static std::vector<std::int64_t> integers(const Value& value);

 private:
  class Machine;

  std::deque<Value> values_;  // flat, so that deep nesting needs no recursion
  std::deque<std::string> decoded_;
  const Value* root_;
};

}  // namespace parsimony
