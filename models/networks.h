// The paper's networks, the ResNets and the vision transformers, sized from the data.
#pragma once

#include "engine/network/network.h"
#include "engine/training/image_set.h"

namespace parsimony {

struct CifarnetOptions {
  float conv_deviation = 0.01F;
  float dropout = 0;  // on fc1's input and output
};

// Caffe's "CIFAR-10 quick" network. Its input is (pixels - mean image) / 255.
Network cifarnet(Shape image, int classes, const CifarnetOptions& options = {});

// Caffe's AlexNet. Its input is 227 x 227, BGR, 0..255 minus the mean.
Network alexnet(Shape image, int classes, float dropout = 0.5F);

// torchvision's AlexNet. Its input is 224 x 224, as torchvision_preprocessing() gives.
Network alexnet_torchvision(Shape image, int classes, float dropout = 0.5F);
Preprocessing torchvision_preprocessing();

// torchvision's ResNets, for the same input, and the CIFAR one. Their usual layers are the outputs
// of `layer1` and so on, and `avgpool`.
Network resnet18(Shape image, int classes);
Network resnet50(Shape image, int classes);
Network resnet20(Shape image, int classes);

// Their layers are `block1` to `block12` and `tokens`, which hold the patches; `features`, which is
// the class token or the mean of `tokens`; and `classifier`. DINOv2's input is as torchvision's,
// and ViT's is from -1 to 1. Patches, of 14 and 16 pixels, must divide the image.
enum class TransformerHead { class_token, mean };
Network dinov2_small(Shape image, int classes, TransformerHead head = TransformerHead::class_token);
Network dinov2_base(Shape image, int classes, TransformerHead head = TransformerHead::class_token);
Network vit_base(Shape image, int classes, TransformerHead head = TransformerHead::class_token);

// Hinton and Salakhutdinov's deep autoencoder, untied. Its input is pixels / 255, and `mean` is
// the mean training image in 0..255. Dropout follows each ELU.
Network autoencoder(Shape image, std::span<const float> mean, float dropout = 0);

}  // namespace parsimony
