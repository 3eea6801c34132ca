// He et al. (2016), with torchvision's names.
#include "models/networks.h"

namespace parsimony {
namespace {

// He's initialisation. A normal that is cut at two deviations keeps 0.88 of its own.
Network& conv_norm(Network& net, const std::string& conv, const std::string& norm, int filters,
                   int kernel, int stride = 1) {
  const float deviation = std::sqrt(2.0F / (kernel * kernel * filters)) / 0.88F;
  return net.conv(conv, {filters, kernel, stride, kernel / 2, 1, deviation, 0, false})
      .batch_norm(norm);
}

// The input joins the last node, through a 1 x 1 convolution if its shape has changed.
void add_shortcut(Network& net, const std::string& block, NodeId input, int stride) {
  const NodeId main_path = net.last();
  const int channels = net.output().c;
  if (net.from(input).output().c != channels || stride > 1)
    conv_norm(net, block + ".downsample.0", block + ".downsample.1", channels, 1, stride);
  const NodeId shortcut = net.last();
  net.from(main_path).add(shortcut).relu().named(block);
}

void basic_block(Network& net, const std::string& name, int width, int stride) {
  const NodeId input = net.last();
  conv_norm(net, name + ".conv1", name + ".bn1", width, 3, stride).relu();
  conv_norm(net, name + ".conv2", name + ".bn2", width, 3);
  add_shortcut(net, name, input, stride);
}

void bottleneck(Network& net, const std::string& name, int width, int stride) {
  const NodeId input = net.last();
  conv_norm(net, name + ".conv1", name + ".bn1", width, 1).relu();
  conv_norm(net, name + ".conv2", name + ".bn2", width, 3, stride).relu();
  conv_norm(net, name + ".conv3", name + ".bn3", 4 * width, 1);
  add_shortcut(net, name, input, stride);
}

Network imagenet_stem(const char* name, Shape image) {
  Network net(name, image);
  conv_norm(net, "conv1", "bn1", 64, 7, 2).relu();
  net.pool({.kind = Pooling::max, .window = 3, .stride = 2, .pad = 1, .ceil_mode = false})
      .named("maxpool");
  return net;
}

// Each stage after the first halves the sides and doubles the width.
Network with_stages(Network net, decltype(basic_block)* block, const std::vector<int>& depths,
                    int classes) {
  std::vector<std::string> clustered;
  int width = net.output().c;
  for (const int depth : depths) {
    const std::string stage = fmt::format("layer{}", clustered.size() + 1);
    for (int i = 0; i < depth; ++i)
      block(net, fmt::format("{}.{}", stage, i), width, i == 0 && !clustered.empty() ? 2 : 1);
    net.named(clustered.emplace_back(stage));
    width *= 2;
  }
  net.global_average_pool().named(clustered.emplace_back("avgpool")).mark_features();
  net.dense("fc", {.units = classes, .deviation = 0.65F / std::sqrt(1.0F * net.output().c)});
  return net.usually_cluster(clustered);
}

}  // namespace

Network resnet18(Shape image, int classes) {
  return with_stages(imagenet_stem("resnet18", image), basic_block, {2, 2, 2, 2}, classes);
}

Network resnet50(Shape image, int classes) {
  return with_stages(imagenet_stem("resnet50", image), bottleneck, {3, 4, 6, 3}, classes);
}

Network resnet20(Shape image, int classes) {
  Network net("resnet20", image);
  conv_norm(net, "conv1", "bn1", 16, 3).relu();
  return with_stages(net, basic_block, {3, 3, 3}, classes);
}

}  // namespace parsimony
