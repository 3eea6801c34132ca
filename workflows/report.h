// Pages and tables about runs. In a list of runs, a sweep's folder stands for those in it.
#pragma once

#include "workflows/inspect/open_run.h"
#include "workflows/reports/table.h"

namespace parsimony {

struct ReportOptions {
  RunOptions run;
  std::string out = {};        // by default the run's report.html
  SavedRun::Moved moved = {};  // where the run's own images are now
};

// Returns the page's path.
std::string write_report(const ReportOptions& options, const Monitor& monitor = {});

struct CompareOptions {
  std::vector<std::string> runs;
  std::string out = {};  // a page of what differs, with curves and scores, if one is wanted
};

// Averages the runs that differ only by their seed.
Comparison compare(const CompareOptions& options, const Monitor& monitor = {});

}  // namespace parsimony
