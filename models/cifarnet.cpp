#include "models/networks.h"

namespace parsimony {

Network cifarnet(Shape image, int classes, const CifarnetOptions& options) {
  const auto five_by_five = [&](int filters) {
    return ConvLayer{
        .filters = filters, .kernel = 5, .pad = 2, .deviation = options.conv_deviation};
  };
  Network net("cifarnet", image);
  net.conv("conv1", five_by_five(32)).relu().max_pool(3, 2);
  net.conv("conv2", five_by_five(32)).relu().average_pool(3, 2);
  net.conv("conv3", five_by_five(64)).relu().average_pool(3, 2).dropout(options.dropout);
  net.dense("fc1", {.units = 64, .deviation = 0.1F}).dropout(options.dropout);
  net.dense("fc2", {.units = classes, .deviation = 0.1F});
  return net;
}

}  // namespace parsimony
