#include "workflows/training/spread.h"

#include "datasets/label_table.h"
#include "engine/training/evaluate.h"
#include "models/features/frozen_features.h"
#include "models/fitted/spreading.h"

namespace parsimony {

// The labelled images and then the others.
static Images all_images(const Data& data) {
  Images all = data.train;
  all.append(data.unlabeled);
  return all;
}

static std::vector<int> places_of(const std::set<std::filesystem::path>& paths,
                                  const Images& images) {
  std::vector<int> places;
  for (int i = 0; i < std::ssize(images.files); ++i) {
    if (paths.contains(images.files[i].path)) places.push_back(i);
  }
  return places;
}

Guesses guess_labels(const Model& model, const Preprocessing& preprocessing, const Data& data,
                     const Settings& settings) {
  if (data.unlabeled.count() == 0) return {};
  const Images all = all_images(data);
  const FolderLayout table =
      settings.data.labels.empty()
          ? FolderLayout{}
          : layout_by_tables(settings.data.folder, settings.data.labels,
                             {data.classes, TableKind::partial, settings.data.encoding});
  const FrozenFeatures features(model, feature_node(model.network()), preprocessing,
                                {.threads = settings.device.threads});
  const Spreading spreading(model.device(), features.of(all));
  const std::vector<int> skipped = places_of(table.skipped, all);
  const Labels labels = spreading.spread(all.labels, skipped);
  Guesses guesses{{labels.begin() + data.train.count(), labels.end()}};
  note("spread: {} labels to {} more images, and {} stay unknown", data.train.count(),
       data.unlabeled.count() - guesses.unknown(), guesses.unknown());

  // The images that were drawn at random are guessed too, a few at a time, as if they had no
  // labels.
  constexpr std::size_t most_turns = 10;
  const std::vector<int> drawn = places_of(table.drawn_at_random, data.train);
  guesses.checked = static_cast<int>(drawn.size());
  for (std::size_t turn = 0; turn < std::min(most_turns, drawn.size()); ++turn) {
    Labels hidden = all.labels;
    for (std::size_t i = turn; i < drawn.size(); i += most_turns) hidden[drawn[i]] = -1;
    const Labels blind = spreading.spread(hidden, skipped);
    for (std::size_t i = turn; i < drawn.size(); i += most_turns)
      guesses.right += blind[drawn[i]] == all.labels[drawn[i]] ? 1 : 0;
  }
  return guesses;
}

Images with_guesses(const Data& data, const Guesses& guesses) {
  if (std::ssize(guesses.labels) != data.unlabeled.count())
    throw Error("the run has guessed the classes of {} images, and {} have no label",
                guesses.labels.size(), data.unlabeled.count());
  Images all = all_images(data);
  std::ranges::copy(guesses.labels, all.labels.begin() + data.train.count());
  std::vector<int> known;
  for (int i = 0; i < all.count(); ++i) {
    if (all.labels[i] >= 0) known.push_back(i);
  }
  return all.select(known);
}

Json guesses_in_numbers(const Guesses& guesses) {
  Json numbers = {{"guessed_count", std::ssize(guesses.labels) - guesses.unknown()},
                  {"unknown_count", guesses.unknown()}};
  if (guesses.checked == 0) return numbers;
  const double accuracy = 100.0 * guesses.right / guesses.checked;
  numbers["estimate"] = {{"accuracy", accuracy},
                         {"interval", interval_of(accuracy, guesses.checked)},
                         {"count", guesses.checked}};
  return numbers;
}

std::string predictions_of(const SavedRun& run, const Data& data) {
  const Guesses& guesses = run.record().guesses;
  const Images known = with_guesses(data, guesses);
  const Evaluation result =
      evaluate(run.model(), run.on_device(known), run.inference(known.count()));
  const auto path_cell = [&](const Images& images, int i, int number) {
    return csv_path(
        images.files.empty()
            ? fmt::format("#{}", number)
            : images.files[i].path.lexically_proximate(run.settings().data.folder).string());
  };
  std::string table = csv_line({"path", "label", "confidence", "source"});
  for (int i = 0; i < data.train.count(); ++i) {
    const bool is_guess = !data.guessed.empty() && data.guessed.contains(data.train.files[i].path);
    table += csv_line({path_cell(data.train, i, i), data.classes[data.train.labels[i]],
                       is_guess ? Json() : Json(1.0), is_guess ? "guessed" : "given"});
  }
  for (int i = 0, at = data.train.count(); i < data.unlabeled.count(); ++i) {
    std::vector<Json> cells = {path_cell(data.unlabeled, i, data.train.count() + i), nullptr,
                               nullptr, "unknown"};
    if (guesses.labels[i] >= 0) {
      cells = {cells[0], data.classes[result.predictions[at]],
               std::round(1e4 * result.confidences[at]) / 1e4, "predicted"};
      ++at;
    }
    table += csv_line(cells);
  }
  return csv_file(std::move(table));
}

}  // namespace parsimony
