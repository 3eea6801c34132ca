// --cluster and --lambda, layer by layer.
#pragma once

#include "apps/settings/settings.h"
#include "engine/training/cluster_regularizer.h"

namespace parsimony {

ClusterMode cluster_mode(const std::string& name);
const char* mode_name(ClusterMode mode);

// With a mode and a lambda for every layer. What does not suit the network is a UsageError.
ClusterOptions cluster_options(const Settings& settings, const Network& network);

// An unknown name is a UsageError that lists the layers.
int layer_called(const Network& network, const std::string& name, const char* flag);

}  // namespace parsimony
