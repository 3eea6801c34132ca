// Names for all the images, from a costly judge's answers about some of them. docs/names.md has the
// method. Its constants were chosen on other products and birds than those that it is scored on.
#pragma once

#include "models/fitted/spreading.h"

namespace parsimony {

// A row for each of those images, with the log of the odds that each name describes it.
using Judge = std::function<Points(const std::vector<int>& images)>;

inline constexpr double usual_share_asked = 0.4;

// In `given` and in the result, -1 is no name. What is given stays, and counts as an answer.
Spread name_by_asking(Device& device, const Points& features, const Labels& given, int names,
                      const Judge& judge, std::uint64_t seed);

}  // namespace parsimony
