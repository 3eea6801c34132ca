// parsimony-inspect similar.
#pragma once

#include "apps/command_line.h"
#include "apps/inspect_output.h"
#include "workflows/similar.h"

namespace parsimony {

class SimilarCommand {
 public:
  void add_arguments(CLI::App& app, Assignments& flags);
  Printout run(const Assignments& flags);

 private:
  SimilarOptions options_;
  std::string query_;
};

}  // namespace parsimony
