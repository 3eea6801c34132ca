#include "workflows/runs/scores.h"

namespace parsimony {

Json accuracies_of(const Evaluation& score) {
  return {
      {"accuracy", score.accuracy},
      {"balanced_accuracy", score.balanced_accuracy},
      {"accuracy_interval", interval_of(score.accuracy, score.count)},
      {"balanced_accuracy_interval", interval_of(score.balanced_accuracy, score.balanced_count)}};
}

bool differ_much(double accuracy, double balanced_accuracy) {
  return std::abs(accuracy - balanced_accuracy) >= 3;
}

std::string accuracy_lines(const Json& scores, const std::string& prefix, const std::string& title,
                           int count) {
  const double plain = scores.at(prefix + "accuracy"),
               balanced = scores.value(prefix + "balanced_accuracy", plain);
  const bool leads = differ_much(plain, balanced);
  const std::string plain_line =
                        fmt::format("{}accuracy: {:.2f}% of {} images\n", title, plain, count),
                    balanced_line =
                        fmt::format("{}balanced accuracy: {:.2f}%, the mean over the classes\n",
                                    title, balanced);
  const Json interval =
      scores.value(prefix + (leads ? "balanced_" : "") + "accuracy_interval", Json());
  if (interval.is_null()) return (leads ? balanced_line : "") + plain_line;
  const std::string doubt = fmt::format("  with 95% confidence, from {:.1f} to {:.1f}%\n",
                                        interval[0].get<double>(), interval[1].get<double>());
  return leads ? balanced_line + doubt + plain_line : plain_line + doubt + balanced_line;
}

}  // namespace parsimony
