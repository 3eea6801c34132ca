// What --init may name: a safetensors file, a run's folder, or a model of the Hugging Face
// hub, by its folder or its name.
#pragma once

#include "engine/files/safetensors.h"
#include "workflows/settings/flags.h"

namespace parsimony {

// The file in a folder, or the index of its shards. A hub name is fetched, and any other path is
// returned as it is.
std::filesystem::path weights_file(const std::filesystem::path& path);
TensorFile read_weights(const std::filesystem::path& path);

// Equal for equal tensors, wherever their file is.
std::string digest_of(const TensorFile& weights);

// How the run that wrote the weights turned files into pixels: its --fit and --bit-depth.
Assignments reading_of(const std::filesystem::path& path);

}  // namespace parsimony
