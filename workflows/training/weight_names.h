// Whether a file's tensors are a network's, by their names.
#pragma once

#include "engine/files/safetensors.h"
#include "engine/network/network.h"

namespace parsimony {

// Takes a prefix such as "backbone." off the names, if more of them are the network's without it.
// Returns it. Throws if the file holds the network twice.
std::string drop_common_prefix(TensorFile& file, const Network& network);

// Throws for a deeper or renamed network, and with `whole` for a part of this one. Otherwise
// returns a warning about such a part, or nothing. The last layer may always be missing.
std::string check_architecture(const TensorFile& file, const Network& network, bool whole);

}  // namespace parsimony
