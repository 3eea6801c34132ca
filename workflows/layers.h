// Looks inside a run: one layer's clusters, and its features.
#pragma once

#include "workflows/figures/cluster_figure.h"
#include "workflows/inspect/open_run.h"

namespace parsimony {

struct LayerOptions {
  RunOptions run;
  ImageSource images = {};
  std::string layer = {};  // by default the one before the output
  std::optional<ClusterMode> mode = std::nullopt;
  int k = 0;  // above 0, a fresh k-means takes the place of the learned centres
  std::uint64_t seed = 0;
};

struct ClustersUsed {
  ClusterMode mode;
  int k;
  bool learned;
  std::string origin;  // in words
};

enum class ClusterOrder { largest, purest };

struct ClusterFigureOptions {
  LayerOptions of;
  std::string out;  // .png, .svg or .pdf
  MemberView show = MemberView::patch;
  ClusterOrder order = ClusterOrder::largest;
  int rows = 20, members = 12;
};

struct ClusterFigureResult {
  struct Row {
    ClusterSurvey cluster;
    std::string classes;                  // the commonest, in words
    std::vector<std::string> paths = {};  // of its nearest members
  };
  ClustersUsed used;
  std::size_t in_use;
  std::vector<Row> rows = {};
};

// A row of members for each cluster, among the run's own images.
ClusterFigureResult draw_clusters(const ClusterFigureOptions& options, const Monitor& monitor = {});

struct NmiOptions {
  LayerOptions of;
  bool save = false;  // as nmi.json in the run's folder
};

struct NmiResult {
  double nmi;
  std::string layer;
  int k;
  Split split;
  int count, fitted_on;
  std::optional<double> learned_nmi = std::nullopt;
  ClusterMode learned_mode = ClusterMode::none;

  Json to_json() const;
};

// K is 100 by default. It scores a fresh k-means on the run's own images against their labels, and
// the learned centres too.
NmiResult score_nmi(const NmiOptions& options, const Monitor& monitor = {});

struct FeatureOptions {
  LayerOptions of;
  std::string out;    // .npy
  bool relu = false;  // a layer's output comes before its activation
};

struct FeatureResult {
  Index rows, columns;
  std::string table;  // a CSV file with each row's path and label
};

// A row for each of any images.
FeatureResult export_features(const FeatureOptions& options, const Monitor& monitor = {});

struct AssignOptions {
  LayerOptions of;
  std::string out;  // .csv
};

struct AssignResult {
  ClustersUsed used;
  int count;
};

// Writes the cluster of each row of any images, and its distance from the centre.
AssignResult assign_clusters(const AssignOptions& options, const Monitor& monitor = {});

}  // namespace parsimony
