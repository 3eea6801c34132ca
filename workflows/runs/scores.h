// A classifier's accuracy, its balanced accuracy and how sure they are: as JSON, and as text.
#pragma once

#include "engine/training/evaluate.h"
#include "workflows/text/text.h"

namespace parsimony {

// accuracy and balanced_accuracy, each also with _interval.
Json accuracies_of(const Evaluation& score);

// Whether the plain accuracy would mislead, so that the balanced one should come first.
bool differ_much(double accuracy, double balanced_accuracy);

// From those keys with `prefix` before them, and lines that start with `title`.
std::string accuracy_lines(const Json& scores, const std::string& prefix, const std::string& title,
                           int count);

// What a score left out, or what it is without the copies that a published split has. It may be
// empty.
std::string copies_line(const Json& scores, const std::string& prefix);

// What a run with few labels can say of its accuracy, from its summary. It is one sentence, without
// its capital and its full stop.
std::string estimate_in_words(const Json& summary);

}  // namespace parsimony
