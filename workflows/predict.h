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

struct PredictResult {
  std::vector<Prediction> predictions = {};
  std::vector<std::string> unreadable = {};  // a line about each file that was left out
};

PredictResult predict(const PredictOptions& options, const Monitor& monitor = {});

struct EvaluateOptions {
  RunOptions run;
  ImageSource images = {};  // any: a set's test split, or all of a folder that has no splits
  std::vector<int> without = {};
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
};

EvaluateResult evaluate_run(const EvaluateOptions& options, const Monitor& monitor = {});

}  // namespace parsimony
