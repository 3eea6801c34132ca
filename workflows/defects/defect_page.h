// The report of a run of parsimony-defects.
#pragma once

#include "workflows/defects/good_patches.h"

namespace parsimony {

std::string defect_page(const std::string& title, const DefectRun& run, const GoodScores& good,
                        float threshold, const std::optional<DefectScores>& test);

}  // namespace parsimony
