#include "workflows/runs/run_record.h"

#include "engine/training/checkpoint.h"

namespace parsimony {
namespace {

template <class T>
T field(const TensorFile& file, const std::string& key) {
  try {
    return Json::parse(file.text(key)).get<T>();
  } catch (const Json::exception&) {
    throw Error("{}: its metadata's {} is damaged", file.source, key);
  }
}

Guesses guesses_in(const TensorFile& checkpoint) {
  Guesses guesses;
  if (checkpoint.metadata.contains("guesses"))
    guesses.labels = field<std::vector<int>>(checkpoint, "guesses");
  if (checkpoint.metadata.contains("guesses_checked"))
    std::tie(guesses.right, guesses.checked) =
        field<std::pair<int, int>>(checkpoint, "guesses_checked");
  return guesses;
}

}  // namespace

RunRecord RunRecord::of(const Data& data, Preprocessing preprocessing, const TensorFile* init) {
  RunRecord record{data.image(), std::move(preprocessing), data.classes, {}, fingerprint_of(data)};
  if (init && init->metadata.contains("seen_classes"))
    record.seen_classes = field<std::set<std::string>>(*init, "seen_classes");
  for (const int label : data.train.labels) record.seen_classes.insert(data.classes[label]);
  return record;
}

void RunRecord::identify(const Data& data, const Settings& settings) {
  identity = data.identity;
  identity["selection"] = selection_checksum(data);
  division = data.division;
  if (settings.optimizer.steps == 0 && !settings.model.through_centers) return;
  learnt.labelled.add(data.train);
  learnt.unlabelled.add(data.unlabeled);
}

int RunRecord::bit_depth() const {
  return identity.is_object() ? identity.value("bit_depth", 16) : 16;
}

RunRecord RunRecord::load(const TensorFile& checkpoint) {
  check_format_version(checkpoint);
  const auto [height, width, channels] = field<std::array<int, 3>>(checkpoint, "image_shape");
  if (std::min({height, width, channels}) < 1 || std::max(height, width) > max_image_side ||
      channels > 4)
    throw Error("{}: its image shape is damaged", checkpoint.source);
  const Shape image{1, height, width, channels};
  return {.image = image,
          .preprocessing = load_preprocessing(checkpoint, image),
          .classes = field<std::vector<std::string>>(checkpoint, "classes"),
          .seen_classes = field<std::set<std::string>>(checkpoint, "seen_classes"),
          .fingerprint = checkpoint.text("data_fingerprint"),
          .identity = checkpoint.metadata.contains("data_identity")
                          ? field<Json>(checkpoint, "data_identity")
                          : Json(),
          .migration = Migration::of(checkpoint),
          .guesses = guesses_in(checkpoint),
          .learnt = Learning::load(checkpoint),
          .division = Division::load(checkpoint),
          .init_digest =
              checkpoint.metadata.contains("init_digest") ? checkpoint.text("init_digest") : ""};
}

void RunRecord::store(TensorFile& checkpoint) const {
  store_preprocessing(preprocessing, image, checkpoint);
  checkpoint.metadata["image_shape"] = to_text({image.h, image.w, image.c});
  checkpoint.metadata["classes"] = to_text(classes);
  checkpoint.metadata["seen_classes"] = to_text(seen_classes);
  checkpoint.metadata["data_fingerprint"] = fingerprint;
  checkpoint.metadata["data_identity"] = to_text(identity);
  if (!guesses.labels.empty()) checkpoint.metadata["guesses"] = to_text(guesses.labels);
  if (guesses.checked > 0)
    checkpoint.metadata["guesses_checked"] = to_text({guesses.right, guesses.checked});
  if (!init_digest.empty()) checkpoint.metadata["init_digest"] = init_digest;
  learnt.store(checkpoint);
  if (division) division->store(checkpoint);
  migration.store(checkpoint);
}

}  // namespace parsimony
