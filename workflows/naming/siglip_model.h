// SigLIP with its weights and its vocabulary: from words, and from files, to features.
#pragma once

#include "models/siglip.h"
#include "workflows/grouping/file_features.h"

namespace sentencepiece {
class SentencePieceProcessor;
}

namespace parsimony {

// What the text tower is given: lower case, without punctuation. Throws a UsageError for a text
// that it could not understand, which is one without letters or digits, or in another script.
std::string plain_words(const std::string& text);

class SiglipModel {
 public:
  // Without a folder, the published files are fetched.
  SiglipModel(const std::string& folder, Device& device, const DeviceSettings& settings);

  // Both give rows of unit length.
  Points of_texts(const std::vector<std::string>& texts) const;
  FileFeatures of_files(std::vector<ImageFile> files, Decoding decoding);

  const siglip::Odds& odds() const { return odds_; }

 private:
  std::unique_ptr<Model> loaded(Network tower) const;
  std::vector<int> tokens_of(const std::string& text) const;

  Device& device_;
  DeviceSettings settings_;
  TensorFile weights_;
  siglip::Odds odds_{};
  std::shared_ptr<sentencepiece::SentencePieceProcessor> pieces_;
  std::optional<FeatureReader> image_tower_;
};

}  // namespace parsimony
