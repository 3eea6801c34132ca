// The same weights as another library saves them. Our ResNets have torchvision's and timm's names,
// and our transformers those of `transformers`.
#pragma once

#include "engine/files/safetensors.h"
#include "engine/network/network.h"

namespace parsimony {

// Renames the tensors, if they have another library's names for this network. Returns the library.
std::string take_other_names(TensorFile& file, const Network& network);

// Dinov2ForImageClassification's last layer reads the class token beside the patches' mean, and
// ours reads one of them. So it is dropped, with a line in `skipped`.
void drop_foreign_head(TensorFile& file, const Network& network, std::vector<std::string>& skipped);

}  // namespace parsimony
