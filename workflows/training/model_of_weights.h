// Which of our models a file of weights is for, so that --model may be left out.
#pragma once

#include <string>

namespace parsimony {

// `init` is as --init takes it. The result is empty if the weights are like no model's.
std::string model_of_weights(const std::string& init);

}  // namespace parsimony
