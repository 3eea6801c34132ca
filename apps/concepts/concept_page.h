// Each class's concepts, by the evidence that they carry, and how well the centres alone predict.
#pragma once

#include "apps/concepts/concepts.h"

namespace parsimony {

struct ConceptPage {
  std::string html, headline;
  Json json;
};

ConceptPage concept_page(Concepts& concepts);

}  // namespace parsimony
