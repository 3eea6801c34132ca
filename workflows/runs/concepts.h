// A run's concepts: the spatial clusters of the layer that its classifier averages. They are
// learned, or else fitted once and cached in the run's folder, so that their numbers stay.
#pragma once

#include "models/fitted/scoring_sheet.h"
#include "workflows/runs/saved_run.h"

namespace parsimony {

class Concepts {
 public:
  struct Request {
    SavedRun::Moved moved = {};
    bool of_best = false;
    int k = 0;  // fit that many, unless the cached ones are as many
  };
  // Throws the reason why the run's network has no concepts.
  Concepts(const SavedRun& run, Request request);
  Concepts(const Concepts&) = delete;
  Concepts& operator=(const Concepts&) = delete;

  const SavedRun& run() const { return run_; }
  const LayerClusters& clusters() const { return *clusters_; }
  const Layer& layer() const { return run_.network().layers()[clusters_->layer]; }
  const ScoringSheet& sheet() const { return *sheet_; }
  // Throws for a number that is no concept's.
  std::set<int> checked(const std::vector<int>& ids) const;

  // These read the run's data, once.
  const Data& data();
  // Without those that the run learnt from.
  Images test_images() const { return run_.selected_data(request_.moved, true).test; }
  // The training images that survey() counts, and that its members are numbers of.
  const Images& sample();
  // Of the concepts that have members, those with the most evidence first.
  const std::vector<ClusterSurvey>& survey();

 private:
  void load_cached();
  void cache() const;

  const SavedRun& run_;
  Request request_;
  int layer_;
  std::optional<LayerClusters> clusters_;
  std::optional<ScoringSheet> sheet_;
  std::optional<Data> data_;
  std::optional<Images> sample_;
  std::vector<ClusterSurvey> survey_;
};

// Whether its last layer reads a mean over positions.
bool has_concepts(const SavedRun& run);

// As many as can be seen in about a minute on a CPU, and at least ten a class.
Index affordable_for_concepts(const SavedRun& run);

}  // namespace parsimony
