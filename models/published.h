// The paper's figures.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace parsimony {

struct Published {
  std::string_view dataset, model, method, source;
  std::optional<double> train;
  double test;
  std::optional<double> nmi = std::nullopt;

  // How a run of that size falls short of the paper's experiment, or nothing.
  std::string caveat(std::int64_t steps, int test_images) const;
};

// By the names in a run's summary.json. Null where the paper has no such row.
const Published* find_published(std::string_view dataset, std::string_view model,
                                std::string_view method);

}  // namespace parsimony
