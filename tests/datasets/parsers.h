// Each parser that we wrote, with a small valid input. Any input must give a result or a
// std::runtime_error. The property tests and the fuzzers share this table.
#pragma once

#include <functional>
#include <map>
#include <string>

namespace parsimony {

struct Parser {
  std::string example;
  std::function<void(const std::string& bytes)> parse;
};

const std::map<std::string, Parser>& parsers();

}  // namespace parsimony
