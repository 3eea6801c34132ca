#include "apps/train_command.h"

int main(int argc, char** argv) {
  return parsimony::train_main(
      argc, argv,
      {.name = "parsimony-classify",
       .description = "Trains an image classifier, with or without the clustering regulariser.",
       .task = parsimony::Task::classify,
       .examples = R"(  parsimony-classify --preset demo --out runs/demo
  parsimony-classify --data cifar-10-batches-bin --cluster sample --out runs/first
  parsimony-classify --data my-photos --out runs/mine
  parsimony-classify --cluster spatial --sweep lambda 0.1 1 --sweep seed 0 1 --out runs/sweep
  parsimony-classify --data CUB_200_2011 --preset cub-sample --init alexnet.safetensors --out runs/birds)",
       .default_model = "cifarnet"});
}
