// The main of parsimony-inspect.
#pragma once

#include <string>

namespace parsimony {

int inspect_main(int argc, char** argv, const std::string& program);

}  // namespace parsimony
