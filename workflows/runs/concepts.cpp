#include "workflows/runs/concepts.h"

#include <zlib.h>

#include "engine/training/through_centers.h"

namespace parsimony {
namespace {

constexpr int members_cached = 8;

// What cached concepts belong to. Stored files have it in this order and with this padding.
std::string checksum_of_weights(const SavedRun& run) {
  using enum Parameter::Role;
  uLong sum = 0;
  for (const Parameter::Role role : {weight, bias, buffer}) {
    for (std::size_t i = 0; i < run.network().parameters().size(); ++i) {
      if (run.network().parameters()[i].role != role) continue;
      std::vector<float> values = run.model().parameters()[i].download();
      values.resize(round_up<Index>(std::ssize(values), Model::alignment));
      sum = crc32_z(sum, reinterpret_cast<const Bytef*>(values.data()),
                    sizeof(float) * values.size());
    }
  }
  return std::to_string(sum);
}

Json survey_to_json(const std::vector<ClusterSurvey>& survey) {
  Json all = Json::array();
  for (const ClusterSurvey& cluster : survey) {
    Json& one = all.emplace_back(Json{{"id", cluster.number}, {"classes", cluster.rows_by_class}});
    for (const Member& member : cluster.nearest)
      one["members"].push_back({member.image, member.row});
  }
  return all;
}

std::vector<ClusterSurvey> survey_from_json(const Json& all) {
  std::vector<ClusterSurvey> survey;
  for (const Json& one : all) {
    ClusterSurvey& cluster = survey.emplace_back(
        ClusterSurvey{.number = one.at("id"), .rows_by_class = one.at("classes")});
    for (const auto& [label, rows] : cluster.rows_by_class) cluster.size += rows;
    for (const Json& member : one.at("members"))
      cluster.nearest.push_back({.image = member.at(0), .row = member.at(1), .distance = 0});
  }
  return survey;
}

}  // namespace

bool has_concepts(const SavedRun& run) try {
  mean_head_of(run.network());
  return true;
} catch (const Error&) {
  return false;
}

Index affordable_for_concepts(const SavedRun& run) {
  return std::max(std::min<Index>(static_cast<Index>(5e12 / run.network().forward_flops()), 20000),
                  10 * std::ssize(run.record().classes));
}

Concepts::Concepts(const SavedRun& run, Request request)
    : run_(run), request_(std::move(request)), layer_(mean_head_of(run.network()).layer) {
  if (run.through_centers() && request_.k > 0)
    throw UsageError("this run was trained through its concepts, and can have no others");
  load_cached();
  if (!clusters_ && run.mode_of(layer_) == ClusterMode::spatial && request_.k == 0)
    clusters_ = run.learned_clusters(layer_);
  if (!clusters_) {
    const Index positions =
        rows_of(run.network().layers()[layer_].output, ClusterMode::spatial).count;
    const Index usual = std::min(std::clamp<Index>(10 * std::ssize(run.record().classes), 40, 300),
                                 positions * data().train.count() / 2);
    const int k = request_.k > 0 ? request_.k : static_cast<int>(usual);
    note("fitting {} concepts, once", k);
    clusters_ = fresh_clusters(run, data().train, layer_, ClusterMode::spatial, k, 0);
    cache();
  }
  sheet_.emplace(run, *clusters_);
}

void Concepts::load_cached() {
  const std::filesystem::path path = run_.folder().concepts(request_.of_best);
  if (!exists(path)) return;
  try {
    const TensorFile file = read_safetensors(path);
    const Json about = Json::parse(file.text("concepts"));
    if (about.at("weights") != checksum_of_weights(run_))
      return note("note: the run has changed since {} was made, so its concepts have new numbers",
                  path.string());
    const int k = about.at("k");
    if (request_.k > 0 && request_.k != k) return;
    const Rows rows = rows_of(run_.network().layers()[layer_].output, ClusterMode::spatial);
    survey_ = survey_from_json(about.at("survey"));
    clusters_ = {layer_,
                 ClusterMode::spatial,
                 rows,
                 k,
                 {run_.device(), file.floats("centers", {k, rows.dim})},
                 about.at("fitted_on")};
  } catch (const std::exception& error) {
    throw Error("{} does not hold this run's concepts ({}); remove it, and they are found again",
                path.string(), error.what());
  }
}

void Concepts::cache() const try {
  const Json about = {{"weights", checksum_of_weights(run_)},
                      {"k", clusters_->k},
                      {"fitted_on", clusters_->fitted_on},
                      {"survey", survey_to_json(survey_)}};
  write_safetensors(run_.folder().concepts(request_.of_best),
                    {.tensors = {{"centers", StoredTensor::of(clusters_->centers.download(),
                                                              {clusters_->k, layer().output.c})}},
                     .metadata = {{"concepts", to_text(about)}}});
} catch (const Error& error) {
  note("warning: the concepts cannot be kept, and will be found again: {}", error.what());
}

std::set<int> Concepts::checked(const std::vector<int>& ids) const {
  for (const int id : ids) {
    if (id < 0 || id >= clusters_->k)
      throw UsageError("--without {}: the concepts are 0 to {}", id, clusters_->k - 1);
  }
  return {ids.begin(), ids.end()};
}

const Data& Concepts::data() {
  if (!data_) data_ = run_.read_data(request_.moved);
  return *data_;
}

const Images& Concepts::sample() {
  if (!sample_) sample_ = random_subset(data().train, affordable_for_concepts(run_));
  return *sample_;
}

const std::vector<ClusterSurvey>& Concepts::survey() {
  if (survey_.empty()) {
    survey_ = parsimony::survey(run_, sample(), {&*clusters_}, members_cached)[0];
    sheet_->sort_by_evidence(survey_);
    cache();
  }
  return survey_;
}

}  // namespace parsimony
