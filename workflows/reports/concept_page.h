// Each class's concepts, by the evidence that they carry, and how well the centres alone predict.
#pragma once

#include "workflows/runs/concepts.h"

namespace parsimony {

struct ConceptEvidence {
  int id;
  double evidence, share;  // in the class's mean image
};

struct ConceptSummary {
  std::string layer;
  int k;
  bool learned;
  std::string split;
  int count;
  double accuracy = 0, accuracy_from_centers = 0, agreement = 0;  // in percent
  // For each class, the concepts that speak for it, the strongest first.
  std::vector<std::pair<std::string, std::vector<ConceptEvidence>>> classes = {};

  std::string headline() const;
};

ConceptSummary summarize(Concepts& concepts);
std::string concept_page(Concepts& concepts, const ConceptSummary& summary);

}  // namespace parsimony
