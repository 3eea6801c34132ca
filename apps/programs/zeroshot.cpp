#include "apps/command_line.h"
#include "workflows/runs/scores.h"
#include "workflows/zero_shot.h"

int main(int argc, char** argv) {
  using namespace parsimony;
  CLI::App app("Zero-shot learning on CUB-200-2011: the paper's Table 5.", "parsimony-zeroshot");
  ZeroShotOptions options;
  Assignments flags;
  bool json = false;
  app.add_option("--data", options.data, "CUB-200-2011's folder")->type_name("DIR")->required();
  app.add_option("--out", options.out, "Folder for summary.json")->type_name("DIR")->required();
  auto* run = app.add_option("--run", options.run, "Take features from this run's network")
                  ->type_name("RUN");
  app.add_option("--layer", options.layer, "Of --run; by default the one before the output")
      ->needs(run);
  app.add_option("--features", options.features,
                 "Or from a matrix with one row per line of images.txt")
      ->type_name("FILE.npy");
  app.add_option("--split", options.split,
                 "Lines 'train', 'val' and 'test' with class numbers; else the paper's")
      ->type_name("FILE");
  add_choice(app, "--protocol", options.protocol, {"clean", "authors"},
             "clean (default) never sees an unseen class; authors is the paper's");
  app.add_flag("--shuffle-labels", options.shuffle_labels, "A control: train on shuffled labels");
  app.add_flag("--json", json, "Print the results as JSON");
  for (const char* name : {"encoding", "seed"}) add_flag(app, name, flags);
  add_device_flags(app, flags);
  describe(app, R"(  parsimony-zeroshot --data CUB_200_2011 --run runs/birds --out runs/zero-shot
  parsimony-zeroshot --data CUB_200_2011 --features mine.npy --split split.txt --out runs/mine)");
  return run_command(app, argc, argv, [&] {
    const Settings given = with_assignments({}, flags);
    options.encoding = given.data.encoding;
    options.seed = given.seed;
    options.device = given.device;
    const auto [recipe, score, images, classes, summary] = zero_shot(options, terminal());
    if (json) return fmt::print("{}\n", to_text(summary));
    fmt::print("protocol: {}, rate {} for {} steps\n", summary.value("protocol", ""), recipe.rate,
               recipe.steps);
    fmt::print(
        "test accuracy: {:.2f}% per image, {:.2f}% per class, on {} images of {} unseen classes "
        "(chance: {:.2f}%)\n",
        score.per_image, score.per_class, images, classes, 100.0 / classes);
    fmt::print("{}", copies_line(summary, "test_"));
  });
}
