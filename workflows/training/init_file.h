// --init: starting a run from another's weights, with a word on everything that is not taken.
#pragma once

#include "engine/training/checkpoint.h"
#include "workflows/data/data.h"

namespace parsimony {

class InitFile {
 public:
  // Refuses the weights of another network.
  InitFile(const Settings& settings, const Network& network);

  const TensorFile& file() const { return file_; }
  const std::string& digest() const { return digest_; }
  // `usual`, with whatever the file says that its weights were trained with. A mean image belongs
  // to its data set, so the file's is never taken.
  Preprocessing preprocessing(Preprocessing usual, const Network& network);
  // Outputs are matched to classes by name, if the file has names.
  InitReport load(Trainer& trainer, const std::vector<std::string>& classes);

 private:
  void match_outputs(const Network& network, const std::vector<std::string>& classes);

  TensorFile file_;
  std::string digest_;
  std::vector<std::string> skipped_;
  std::vector<std::string> used_;
  std::string warning_;
};

}  // namespace parsimony
