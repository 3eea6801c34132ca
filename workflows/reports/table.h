// Runs that differ only by seed, averaged and set beside the paper's figures.
#pragma once

#include <set>

#include "models/published.h"
#include "workflows/text/text.h"

namespace parsimony {

struct RunGroup {
  std::string dataset, model, method;
  Json settings;             // what its runs share
  std::string variant = {};  // the settings that tell it from groups of the same name
  std::vector<std::string> runs = {};
  std::map<std::string, std::vector<double>> scores = {};  // train, validation, test, balanced, nmi
  std::string dataset_name = {};
  int test_images = 0;
  std::string measure = {};  // accuracy or error
  std::set<std::int64_t> seeds = {};
  std::set<std::string> nmi_methods = {};  // the layer, K and split of each NMI

  const Published* published() const { return find_published(dataset_name, model, method); }
};

struct Comparison {
  std::vector<RunGroup> groups;
  std::vector<std::string> unfinished;
};

// A folder of runs stands for those runs, and files that runs/* swept in are dropped.
std::vector<std::string> run_folders(const std::vector<std::string>& paths);

Comparison compare_runs(const std::vector<std::string>& folders);

}  // namespace parsimony
