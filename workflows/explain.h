// Why a run predicts what it does. docs/explain.md and docs/concepts.md have the two methods.
#pragma once

#include "models/fitted/explanation.h"
#include "workflows/explaining/nearest_images.h"
#include "workflows/inspect/open_run.h"
#include "workflows/reports/concept_page.h"

namespace parsimony {

struct ExplainOptions {
  RunOptions run;
  std::vector<std::string> paths;  // image files, and folders of them
  std::vector<int> without = {};   // concepts to switch off
  std::string out = {};            // a picture, if one is wanted: .png, .svg, .pdf or .html
  SavedRun::Moved moved = {};      // where the run's own images are now
};

struct ExplainResult {
  std::vector<std::string> classes;
  // With each image's path. A network that has concepts fills the first, and any other the second.
  std::vector<std::pair<std::string, Explanation>> explanations = {};
  std::vector<std::pair<std::string, NearestImages>> nearest_images = {};
  std::vector<std::string> unreadable = {};  // a line about each file that was left out
};

ExplainResult explain_images(const ExplainOptions& options, const Monitor& monitor = {});

struct ConceptOptions {
  RunOptions run;
  std::string out;  // .html
  int k = 0;        // by default the learned concepts, or else ten for each class
  SavedRun::Moved moved = {};
};

ConceptSummary write_concepts(const ConceptOptions& options, const Monitor& monitor = {});

}  // namespace parsimony
