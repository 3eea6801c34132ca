#include "apps/common/train.h"

int main(int argc, char** argv) {
  return parsimony::train_main(
      argc, argv,
      {.name = "parsimony-classify",
       .description = "Trains an image classifier, with or without the clustering regulariser.",
       .models = {"cifarnet", "alexnet", "alexnet-torchvision"},
       .examples = R"(  parsimony-classify --preset demo --out runs/demo
  parsimony-classify --data cifar-10-batches-bin --cluster sample --out runs/first
  parsimony-classify --data my-photos --image-size 64 --flip --out runs/mine --resume
  parsimony-classify --data CUB_200_2011 --preset cub-sample --init alexnet.safetensors --out runs/birds)"});
}
