// The settings that depend on a network's layers.
#pragma once

#include "workflows/settings/flags.h"

namespace parsimony {

// `mean` is the mean training image. It matters only to an autoencoder that is yet to be trained.
Network make_network(const Settings& settings, const Shape& image, int classes,
                     std::span<const float> mean = {});

// Whether each of the network's parameters is held by --freeze.
std::vector<bool> frozen_parameters(const Network& network, const ModelSettings& model);

// With a mode and a lambda for every layer. What does not suit the network is a UsageError.
ClusterOptions cluster_options(const Settings& settings, const Network& network);

// An unknown name is a UsageError that lists the layers.
int layer_called(const Network& network, const std::string& name, const char* flag);

}  // namespace parsimony
