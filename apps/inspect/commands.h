// parsimony-inspect's subcommands.
#pragma once

#include "apps/common/settings.h"

namespace parsimony {

struct InspectArguments {
  std::string run, data, out, layer, mode, split = "train", format = "text";
  std::vector<std::string> paths;
  int clusters = 0, rows = 20, members = 12, top = 5;
  bool json = false, relu = false, save = false;
  Assignments settings;
};

void report_command(const InspectArguments& arguments);
void clusters_command(const InspectArguments& arguments);
void nmi_command(const InspectArguments& arguments);
void features_command(const InspectArguments& arguments);
void predict_command(const InspectArguments& arguments);
void table_command(const InspectArguments& arguments);

}  // namespace parsimony
