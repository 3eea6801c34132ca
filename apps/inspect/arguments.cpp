#include "apps/inspect/commands.h"
#include "apps/settings/command_line.h"

namespace parsimony {

int inspect_main(int argc, char** argv, const std::string& program) {
  CLI::App app("Shows what a run has learned, and compares runs.", program);
  app.require_subcommand(1);
  describe(app, R"(  parsimony-inspect report runs/first
  parsimony-inspect clusters runs/first --layer conv2 --out conv2.png
  parsimony-inspect table runs/* --format markdown
  parsimony-inspect compare runs/* --out compare.html
  parsimony-inspect predict runs/mine new-photos --out predictions.csv
  parsimony-inspect evaluate runs/mine --data more-photos
  parsimony-inspect explain runs/mine bird.jpg --out why.png
  parsimony-inspect concepts runs/mine --out concepts.html
  parsimony-inspect nmi runs/first --layer fc1
  parsimony-inspect features runs/first --layer fc1 --split test --out fc1.npy)");

  InspectArguments a;
  std::function<void()> chosen;
  const auto command = [&](const char* name, const char* help,
                           void (*function)(const InspectArguments&)) {
    CLI::App* sub = app.add_subcommand(name, help)->callback([&, function] {
      chosen = [&, function] { function(a); };
    });
    sub->add_flag("--json", a.json, "Print the results as JSON");
    return sub;
  };
  const auto on_run = [&](CLI::App* sub) {
    sub->add_option("run", a.run, "The run folder")->required();
    sub->add_flag("--best", a.best,
                  "Use the checkpoint that did best on validation images, not the last");
    add_device_flags(*sub, a.settings);
    return sub;
  };
  const auto with_data = [&](CLI::App* sub) {
    on_run(sub)
        ->add_option("--data", a.data, "Where the run's data is, if it has moved")
        ->type_name("DIR");
    sub->add_option("--labels", a.labels, "Where its table of labels is, if that has moved")
        ->type_name("FILE.csv");
    return sub;
  };
  const auto on_layer = [&](CLI::App* sub) {
    with_data(sub)
        ->add_option("--layer", a.layer, "By default the one before the output")
        ->type_name("NAME");
    sub->add_option("--split", a.split, "Which images; by default train")
        ->check(CLI::IsMember({"train", "test"}));
    return sub;
  };
  const auto with_kmeans = [&](CLI::App* sub) {
    on_layer(sub)
        ->add_option("--clusters,-k", a.clusters, "K of a fresh k-means; by default 100")
        ->check(CLI::Range(1, 1000000));
    add_flag(*sub, *find_setting("seed"), a.settings);
    return sub;
  };

  with_data(command("report", "Write the run's report.html", report_command))
      ->add_option("--out", a.out, "Write it here instead")
      ->type_name("FILE");

  CLI::App* clusters =
      with_kmeans(command("clusters", "Draw a layer's clusters, one per row", clusters_command));
  clusters->add_option("--out", a.out, "The picture: .png, .svg or .pdf")
      ->type_name("FILE")
      ->required();
  clusters
      ->add_option(
          "--show", a.show,
          "A spatial member as its own patch, a box on its image, or a map of its image's clusters")
      ->check(CLI::IsMember({"patch", "box", "map"}))
      ->capture_default_str();
  clusters->add_option("--mode,--cluster", a.mode, "By default the run's, or else spatial")
      ->check(CLI::IsMember({"sample", "spatial", "channel"}));
  clusters
      ->add_option(
          "--order", a.order,
          "Which come first: those with most rows, or with the greatest share of one class")
      ->check(CLI::IsMember({"largest", "purest"}))
      ->capture_default_str();
  clusters->add_option("--rows", a.rows, "How many clusters")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  clusters->add_option("--members", a.members, "Members per cluster")
      ->check(CLI::Range(1, 100))
      ->capture_default_str();

  with_kmeans(command("nmi", "Score k-means on a layer against the labels", nmi_command))
      ->add_flag("--save", a.save, "Keep the result in the run folder, for `table`");

  CLI::App* features =
      on_layer(command("features", "Write a layer's outputs, one row per image", features_command));
  features->add_option("--out", a.out, "The matrix")->type_name("FILE.npy")->required();
  features->add_flag("--relu", a.relu, "After a ReLU, instead of before the activation");

  const auto on_new_data = [&](CLI::App* sub) {
    on_run(sub)->add_option("--data", a.data, "Any images; by default the run's")->type_name("DIR");
    sub->add_option("--labels", a.labels, "Their labels, with the columns path and label")
        ->type_name("FILE.csv");
    sub->add_option("--split", a.split, "Which images, if there are splits")
        ->check(CLI::IsMember({"train", "validation", "test"}));
    add_flag(*sub, *find_setting("skip-bad-images"), a.settings);
    return sub;
  };
  const auto with_switches = [&](CLI::App* sub) {
    sub->add_option("--without", a.without,
                    "Switch these concepts off; `concepts` shows their numbers")
        ->type_name("CONCEPT[,CONCEPT...]")
        ->delimiter(',')
        ->allow_extra_args(false);
    return sub;
  };
  with_switches(on_new_data(
      command("evaluate", "Score the run on labelled images: a folder's test split, or all of it",
              evaluate_command)));
  CLI::App* assign = on_new_data(
      command("assign", "Write each image's cluster and its distance from it", assign_command));
  assign->add_option("--layer", a.layer, "By default the one before the output")->type_name("NAME");
  assign
      ->add_option("--clusters,-k", a.clusters,
                   "K of a fresh k-means: on --data, or else the one that `clusters` draws")
      ->check(CLI::Range(1, 1000000));
  assign->add_option("--mode", a.mode, "By default the learned centres', or else sample")
      ->check(CLI::IsMember({"sample", "spatial", "channel"}));
  add_flag(*assign, *find_setting("seed"), a.settings);
  assign->add_option("--out", a.out, "The table")->type_name("FILE.csv")->required();

  CLI::App* compare = command(
      "compare", "Write a page of several runs' settings, curves and scores", compare_command);
  compare->add_option("runs", a.paths, "Run folders, or a sweep's")->required();
  compare->add_option("--out", a.out, "The page")->type_name("FILE.html")->required();

  CLI::App* predict =
      with_switches(on_run(command("predict", "Classify image files", predict_command)));
  predict->add_option("images", a.paths, "Image files and folders")->required();
  predict->add_option("--out", a.out, "Write each image's best classes here")
      ->type_name("FILE.csv");
  predict->add_option("--top", a.top, "Classes per image; by default 5, and 1 in a CSV")
      ->check(CLI::Range(1, 100000));

  CLI::App* explain = with_switches(with_data(
      command("explain", "Split a prediction among the image's concepts", explain_command)));
  explain->add_option("images", a.paths, "Image files and folders")->required();
  explain->add_option("--out", a.out, "The picture: .png, .svg, .pdf or .html")->type_name("FILE");

  CLI::App* concepts =
      with_data(command("concepts", "Write a page of each class's concepts", concepts_command));
  concepts->add_option("--out", a.out, "The page")->type_name("FILE.html")->required();
  concepts
      ->add_option("--clusters,-k", a.clusters,
                   "Fit and keep this many; by default the learned ones, or ten a class")
      ->check(CLI::Range(1, 100000));

  CLI::App* table = command("table", "Average runs that differ only by seed", table_command);
  table->add_option("runs", a.paths, "Run folders")->required();
  table->add_option("--format", a.format)
      ->check(CLI::IsMember({"text", "markdown", "csv", "json"}))
      ->capture_default_str();

  return run_command(app, argc, argv, [&] { chosen(); });
}

}  // namespace parsimony
