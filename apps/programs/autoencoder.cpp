#include "apps/train_command.h"

int main(int argc, char** argv) {
  return parsimony::train_main(
      argc, argv,
      {.name = "parsimony-autoencoder",
       .description = "Trains the deep autoencoder of the paper's Table 1.",
       .task = parsimony::Task::reconstruct,
       .examples = R"(  parsimony-autoencoder --data mnist --preset mnist-baseline --out runs/plain
  parsimony-autoencoder --data mnist --cluster sample --out runs/clustered)",
       .default_model = "autoencoder"});
}
