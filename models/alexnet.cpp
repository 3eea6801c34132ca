#include "engine/error.h"
#include "models/networks.h"

namespace parsimony {
namespace {

Network start(const char* name, Shape image, int smallest) {
  if (std::min(image.h, image.w) < smallest) {
    throw Error("{} needs images of at least {} a side, and these are {} x {}; give --image-size",
                name, smallest, image.w, image.h);
  }
  return {name, image};
}

}  // namespace

Network alexnet(Shape image, int classes, float dropout) {
  Network net = start("alexnet", image, 67);
  net.conv("conv1", {.filters = 96, .kernel = 11, .stride = 4}).relu().lrn().max_pool(3, 2);
  net.conv("conv2", {.filters = 256, .kernel = 5, .pad = 2, .groups = 2, .bias = 0.1F})
      .relu()
      .lrn()
      .max_pool(3, 2);
  net.conv("conv3", {.filters = 384, .kernel = 3, .pad = 1}).relu();
  net.conv("conv4", {.filters = 384, .kernel = 3, .pad = 1, .groups = 2, .bias = 0.1F}).relu();
  net.conv("conv5", {.filters = 256, .kernel = 3, .pad = 1, .groups = 2, .bias = 0.1F})
      .relu()
      .max_pool(3, 2);
  net.dense("fc6", {.units = 4096, .deviation = 0.005F, .bias = 0.1F}).relu().dropout(dropout);
  net.dense("fc7",
            {.units = 4096, .deviation = 0.005F, .bias = 0.1F, .observe_without_dropout = true})
      .relu()
      .dropout(dropout);
  net.dense("fc8", {.units = classes, .deviation = 0.01F});
  return net;
}

Network alexnet_torchvision(Shape image, int classes, float dropout) {
  Network net = start("alexnet-torchvision", image, 63);
  net.conv("conv1", {.filters = 64, .kernel = 11, .stride = 4, .pad = 2}).relu().max_pool(3, 2);
  net.conv("conv2", {.filters = 192, .kernel = 5, .pad = 2, .bias = 0.1F}).relu().max_pool(3, 2);
  net.conv("conv3", {.filters = 384, .kernel = 3, .pad = 1}).relu();
  net.conv("conv4", {.filters = 256, .kernel = 3, .pad = 1, .bias = 0.1F}).relu();
  net.conv("conv5", {.filters = 256, .kernel = 3, .pad = 1, .bias = 0.1F}).relu().max_pool(3, 2);
  net.dense("fc6", {.units = 4096, .deviation = 0.005F, .bias = 0.1F}).relu().dropout(dropout);
  net.dense("fc7",
            {.units = 4096, .deviation = 0.005F, .bias = 0.1F, .observe_without_dropout = true})
      .relu()
      .dropout(dropout);
  net.dense("fc8", {.units = classes, .deviation = 0.01F});
  return net;
}

Preprocessing torchvision_preprocessing() {
  return {.mean = {255 * 0.485F, 255 * 0.456F, 255 * 0.406F},
          .scale = {1 / (255 * 0.229F), 1 / (255 * 0.224F), 1 / (255 * 0.225F)}};
}

}  // namespace parsimony
