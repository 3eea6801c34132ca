// The files of datasets/sample, which the build compiles into the library.
#pragma once

#include <map>
#include <string_view>

namespace parsimony {

std::map<std::string_view, std::string_view> embedded_data_files();

}  // namespace parsimony
