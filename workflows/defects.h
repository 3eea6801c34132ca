// Finds defects from good images alone: all that parsimony-defects does, and what can then be asked
// of its run. docs/defects.md has the method.
#pragma once

#include "workflows/defects/defect_scores.h"

namespace parsimony {

struct DefectOptions {
  std::string data;  // good images, or a set in MVTec AD's layout
  std::string out;
  BackboneOptions backbone;
  std::string layer = {};         // by default a transformer's tokens
  double rate = usual_flag_rate;  // of good images that may be called defective
  std::uint64_t seed = 0;
  DeviceSettings device = {};
};

struct DefectSummary {
  int images, centers;
  float threshold;
  double rate;                        // the one that was asked for, or the least that is possible
  std::vector<std::string> suspects;  // "good" images that look defective, the worst first
  std::optional<DefectScores> test;   // if the set has test images

  Json to_json() const;
};

DefectSummary learn_good_images(const DefectOptions& options, const Monitor& monitor = {});

struct DefectQuery {
  std::string run;
  std::vector<std::string> paths = {};        // image files, and folders of them
  std::string data = {};                      // the test images, or where the run's own have moved
  std::string out = {};                       // a table of verdicts, or a picture of explanations
  std::optional<double> rate = std::nullopt;  // by default the run's
  DeviceSettings device = {};
  std::string sort_into = {};  // a folder for copies of the images, in good/ and defective/
};

struct DefectVerdicts {
  struct OfImage {
    std::string image;
    float novelty;
    bool defective;
    std::array<double, 2> worst_at;  // shares of the width and the height that the network sees
  };
  float threshold;
  std::vector<OfImage> images = {};
  std::vector<std::string> unreadable = {};  // a line about each file that was left out
};

DefectVerdicts predict_defects(const DefectQuery& query, const Monitor& monitor = {});
DefectVerdicts explain_defects(const DefectQuery& query, const Monitor& monitor = {});
DefectScores evaluate_defects(const DefectQuery& query, const Monitor& monitor = {});

}  // namespace parsimony
