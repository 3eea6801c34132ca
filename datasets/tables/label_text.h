// What pandas, R and spreadsheets make of labels.
#pragma once

#include <string>
#include <vector>

namespace parsimony {

// Such as NaN, and Excel's errors. The review page uses this expression too.
inline constexpr const char* missing_label_pattern =
    "^(NaN|nan|NAN|NA|<NA>|N/A|n/a|#N/A|#NA|#NV|NULL|null|#[^a-z]{2,40}[!?])$";
bool stands_for_missing(const std::string& label);

// A column of whole numbers that has a gap is written as 1.0, 2.0. This gives them back as 1, 2, or
// as `known` spells them. Beside a 1.5, a 1.0 stays unless there is also a 1.
void unify_numbers(const std::vector<std::string*>& labels, const std::vector<std::string>& known);

}  // namespace parsimony
