// A network of our own, with every flag, the run folder, resuming, the report and the pictures:
//
//   own_app --data my-photos --cluster block=spatial --out runs/mine
//   own_app clusters runs/mine --layer block --out block.pdf
#include "apps/app.h"

using namespace parsimony;

Network small_residual(const ModelRequest& request) {
  const ConvLayer wide{.filters = 32, .kernel = 3, .pad = 1, .deviation = 0.1F, .has_bias = false};
  Network net("small-residual", request.image);
  net.conv("stem", wide).batch_norm("stem_norm").relu().max_pool(3, 2);
  const NodeId input = net.last();
  net.conv("conv", wide).batch_norm("norm").add(input).relu().named("block");
  net.max_pool(3, 2).named("features").dropout(request.dropout);
  net.dense("fc", {.units = request.classes, .deviation = 0.02F});
  return net.usually_cluster({"block", "features"});
}

int main(int argc, char** argv) {
  return run_app(argc, argv,
                 {.name = "small-residual",
                  .build = small_residual,
                  .recipe = "epochs = 3\nlr = 0.02\nschedule = 'cosine'"});
}
