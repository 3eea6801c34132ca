// A run's answers for images that it need never have seen.
#pragma once

#include "workflows/inspect/open_run.h"

namespace parsimony {

struct PredictOptions {
  RunOptions run;
  std::vector<std::string> paths;  // image files, and folders of them
  int top = 0;                     // classes for each image; by default 5, and 1 in the table
  std::vector<int> without = {};   // concepts to switch off
  std::string out = {};            // a CSV file, if one is wanted
  double rate = usual_flag_rate;   // of images of the run's classes that may be called unknown
  std::string sort_into = {};      // a folder for copies of the images, by class
};

struct Prediction {
  struct Class {
    std::string name;
    int label;
    double probability;
  };
  std::string image;
  std::vector<Class> top = {};  // the likeliest first
};

struct Novelty {
  float score;  // larger is less like any class
  bool unknown;
};

struct PredictResult {
  std::vector<Prediction> predictions = {};
  std::vector<std::string> unreadable = {};  // a line about each file that was left out
  std::vector<Novelty> novelties = {};  // one for each prediction, if the run has class centres
};

PredictResult predict(const PredictOptions& options, const Monitor& monitor = {});

struct EvaluateOptions {
  RunOptions run;
  ImageSource images = {};  // any: a set's test split, or all of a folder that has no splits
  std::vector<int> without = {};
  double rate = usual_flag_rate;
};

// How often a run says "none of these".
struct UnknownScore {
  int flagged = 0;                              // among the images of its own classes
  std::vector<std::string> other_classes = {};  // which it does not have
  int others = 0, caught = 0;                   // their images, and those that it calls unknown
  std::optional<double> auroc = std::nullopt;   // of the novelty, if there are both kinds
};

struct EvaluateResult {
  Task task;
  Evaluation score;
  std::vector<std::pair<std::string, ClassScore>> classes = {};  // those that have images

  int left_out = 0;  // images that the run or its ancestors learnt from, and copies of those
  // A published test split is scored whole. It has this many such images, and this score without
  // them.
  std::optional<int> copies = std::nullopt;
  std::optional<Evaluation> without_copies = std::nullopt;
  // On the images whose classes --spread guessed, and whose labels it never saw. That is also the
  // score if there are no others.
  std::optional<Evaluation> guessed = std::nullopt;
  bool is_of_guessed = false;
  std::optional<UnknownScore> unknown = std::nullopt;  // if the run has class centres
};

EvaluateResult evaluate_run(const EvaluateOptions& options, const Monitor& monitor = {});

}  // namespace parsimony
