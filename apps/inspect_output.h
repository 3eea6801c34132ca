// The results of parsimony-inspect's jobs, as JSON and as text.
#pragma once

#include "workflows/calibrate.h"
#include "workflows/defects.h"
#include "workflows/explain.h"
#include "workflows/layers.h"
#include "workflows/predict.h"

namespace parsimony {

struct Printout {
  Json json;
  std::string text;  // without its last line ending
  std::vector<std::string> unreadable = {};
};

// `out` is the file that the job wrote, if any.
Printout printout(const PredictResult& result, const std::string& out);
Printout printout(const EvaluateResult& result);
Printout printout(const Calibration& result);
Printout printout(const DefectVerdicts& result, const std::string& table = {});
Printout printout(const DefectScores& result);
Printout printout(const ClusterFigureResult& result, const ClusterFigureOptions& options);
Printout printout(const NmiResult& result);
Printout printout(const FeatureResult& result, const std::string& out);
Printout printout(const AssignResult& result, const std::string& out);
Printout printout(const ExplainResult& result);
Printout printout(const ConceptSummary& result, const std::string& out);

// Throws afterwards, if some files could not be read.
void print(const Printout& result, bool json);

}  // namespace parsimony
