#include "workflows/training/best_checkpoint.h"

#include "engine/files/safetensors.h"

namespace parsimony {

static Json score_in(const std::filesystem::path& file) {
  return exists(file) ? Json::parse(read_safetensors(file).text("best_score")) : Json();
}

Json best_score(const RunFolder& folder) { return score_in(folder.best()); }

BestCheckpoint::BestCheckpoint(RunFolder folder, std::int64_t step, bool by_balanced_accuracy)
    : folder_(std::move(folder)),
      checkpoint_step_(step),
      by_balanced_accuracy_(by_balanced_accuracy) {
  for (const std::filesystem::path& file : {folder_.best(), folder_.earlier_best()}) {
    if (const Json score = score_in(file); !score.is_null() && score.at("step") > step)
      remove(file);
  }
  if (!exists(folder_.best()) && exists(folder_.earlier_best()))
    rename(folder_.earlier_best(), folder_.best());
  best_ = best_score(folder_);
}

// A later checkpoint wins a tie, since it has been trained for longer.
bool BestCheckpoint::is_no_worse(const Json& score) const {
  if (best_.is_null()) return true;
  if (score.contains("validation_error"))
    return score["validation_error"] <= best_.at("validation_error");
  const char* const key =
      by_balanced_accuracy_ ? "validation_balanced_accuracy" : "validation_accuracy";
  return score[key] >= best_.at(key);
}

void BestCheckpoint::consider(const Json& score,
                              const std::function<void(const std::filesystem::path&)>& save) {
  if (!is_no_worse(score)) return;
  if (!best_.is_null() && best_["step"] <= checkpoint_step_)
    rename(folder_.best(), folder_.earlier_best());
  save(folder_.best());
  best_ = score;
}

void BestCheckpoint::note_checkpoint(std::int64_t step) {
  checkpoint_step_ = step;
  remove(folder_.earlier_best());
}

}  // namespace parsimony
