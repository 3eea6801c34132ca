#include "workflows/runs/scores.h"

#include "workflows/data/advice.h"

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

std::string copies_line(const Json& scores, const std::string& prefix) {
  if (const int count = scores.value(prefix + "left_out", 0); count > 0)
    return fmt::format("  left out: {}\n", as_learnt(count));
  const int copies = scores.value(prefix + "copies", 0);
  if (copies == 0) return "";
  const Json accuracy = scores.value(prefix + "accuracy_without_copies", Json()),
             error = scores.value(prefix + "error_without_copies", Json());
  if (accuracy.is_null() && error.is_null())
    return fmt::format("  that is as published, and on nothing but {}\n", as_learnt(copies));
  return fmt::format("  that is as published; it is {} without {}\n",
                     error.is_null() ? fmt::format("{:.2f}%", accuracy.get<double>())
                                     : fmt::format("{:.3f}", error.get<double>()),
                     as_learnt(copies));
}

std::string estimate_in_words(const Json& summary) {
  const Json estimate = summary.value("estimate", Json());
  if (estimate.is_null())
    return "the accuracy of the guesses is not known, since no label is marked as drawn at random";
  return fmt::format(
      "the guesses' accuracy is about {:.0f}%, and with 95% confidence from {:.0f} to {:.0f}%, by "
      "{} drawn at random",
      estimate.value("accuracy", 0.0), estimate["interval"][0].get<double>(),
      estimate["interval"][1].get<double>(), counted(estimate.value("count", 0), "image"));
}

}  // namespace parsimony
