// parsimony-inspect's subcommands.
#pragma once

#include "apps/settings/settings.h"

namespace parsimony {

struct InspectArguments {
  std::string run, data, labels, out, layer, mode, split;
  std::string format = "text", show = "patch", order = "largest";
  std::vector<std::string> paths;
  int clusters = 0, rows = 20, members = 12, top = 0;
  bool json = false, relu = false, save = false, best = false;
  Assignments settings;
  std::vector<int> without;

  std::string split_or(const char* usual) const { return split.empty() ? usual : split; }
};

int inspect_main(int argc, char** argv, const std::string& program);

void report_command(const InspectArguments& arguments);
void clusters_command(const InspectArguments& arguments);
void nmi_command(const InspectArguments& arguments);
void features_command(const InspectArguments& arguments);
void predict_command(const InspectArguments& arguments);
void evaluate_command(const InspectArguments& arguments);
void assign_command(const InspectArguments& arguments);
void explain_command(const InspectArguments& arguments);
void concepts_command(const InspectArguments& arguments);
void compare_command(const InspectArguments& arguments);
void table_command(const InspectArguments& arguments);

}  // namespace parsimony
