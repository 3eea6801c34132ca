#include "apps/inspect_command.h"

#include "apps/command_line.h"
#include "apps/inspect_output.h"
#include "apps/similar_command.h"
#include "apps/table_formats.h"
#include "workflows/report.h"

namespace parsimony {

int inspect_main(int argc, char** argv, const std::string& program) {
  CLI::App app("Shows what a run has learned, and compares runs.", program);
  app.require_subcommand(1);
  describe(app, R"(  parsimony-inspect report runs/first
  parsimony-inspect clusters runs/first --layer conv2 --out conv2.png
  parsimony-inspect table runs/* --format markdown
  parsimony-inspect compare runs/* --out compare.html
  parsimony-inspect predict runs/mine new-photos --out predictions.csv
  parsimony-inspect predict runs/mine new-photos --sort-into sorted
  parsimony-inspect similar bird.jpg --data photos
  parsimony-inspect evaluate runs/mine --data more-photos
  parsimony-inspect explain runs/mine bird.jpg --out why.png
  parsimony-inspect concepts runs/mine --out concepts.html
  parsimony-inspect nmi runs/first --layer fc1
  parsimony-inspect features runs/first --layer fc1 --split test --out fc1.npy)");

  LayerOptions of;
  ClusterFigureOptions figure;
  std::string out, sort_into, format = "text";
  std::vector<std::string> paths;
  std::vector<int> without;
  int top = 0;
  std::optional<double> rate;
  bool json = false, relu = false, save = false;
  Assignments flags;
  std::function<Printout()> chosen;
  const auto command = [&](const char* name, const char* help,
                           const std::function<Printout()>& job) {
    CLI::App* sub = app.add_subcommand(name, help)->callback([&, job] { chosen = job; });
    sub->add_flag("--json", json, "Print the results as JSON");
    return sub;
  };
  const auto on_run = [&](CLI::App* sub) {
    sub->add_option("run", of.run.folder, "The run folder")->required();
    sub->add_flag("--best", of.run.best,
                  "Use the checkpoint that did best on validation images, not the last");
    add_device_flags(*sub, flags);
    return sub;
  };
  const auto with_data = [&](CLI::App* sub) {
    on_run(sub)
        ->add_option("--data", of.images.data, "Where the run's data is, if it has moved")
        ->type_name("DIR");
    sub->add_option("--labels", of.images.labels, "Where its table of labels is, if that has moved")
        ->type_name("FILE.csv")
        ->allow_extra_args(false);
    add_flag(*sub, "encoding", flags);
    return sub;
  };
  const auto on_layer = [&](CLI::App* sub) {
    with_data(sub)
        ->add_option("--layer", of.layer, "By default the one before the output")
        ->type_name("NAME");
    add_choice(*sub, "--split", of.images.split, {"train", "", "test"},
               "Which images; by default train");
    return sub;
  };
  const auto with_kmeans = [&](CLI::App* sub) {
    on_layer(sub)
        ->add_option("--clusters,-k", of.k, "K of a fresh k-means; by default 100")
        ->check(CLI::Range(1, 1000000));
    add_flag(*sub, "seed", flags);
    return sub;
  };

  with_data(
      command("report", "Write the run's report.html",
              [&] {
                const std::string page = write_report({of.run, out, of.images.moved()}, terminal());
                return Printout{{{"report", page}}, printable("report: " + page)};
              }))
      ->add_option("--out", out, "Write it here instead")
      ->type_name("FILE");

  CLI::App* clusters = with_kmeans(command("clusters", "Draw a layer's clusters, one per row", [&] {
    figure.of = of;
    figure.out = out;
    return printout(draw_clusters(figure, terminal()), figure);
  }));
  clusters->add_option("--out", out, "The picture: .png, .svg or .pdf")
      ->type_name("FILE")
      ->required();
  add_choice(
      *clusters, "--show", figure.show, {"patch", "box", "map"},
      "A spatial member as its own patch, a box on its image, or a map of its image's clusters")
      ->default_str("patch");
  add_choice(*clusters, "--mode,--cluster", of.mode, {"", "sample", "spatial", "channel"},
             "By default the run's, or else spatial");
  add_choice(*clusters, "--order", figure.order, {"largest", "purest"},
             "Which come first: those with most rows, or with the greatest share of one class")
      ->default_str("largest");
  clusters->add_option("--rows", figure.rows, "How many clusters")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  clusters->add_option("--members", figure.members, "Members per cluster")
      ->check(CLI::Range(1, 100))
      ->capture_default_str();

  with_kmeans(command("nmi", "Score k-means on a layer against the labels", [&] {
    return printout(score_nmi({of, save}, terminal()));
  }))->add_flag("--save", save, "Keep the result in the run folder, for `table`");

  CLI::App* features =
      on_layer(command("features", "Write a layer's outputs, one row per image", [&] {
        return printout(export_features({of, out, relu}, terminal()), out);
      }));
  features->add_option("--out", out, "The matrix")->type_name("FILE.npy")->required();
  features->add_flag("--relu", relu, "After a ReLU, instead of before the activation");

  const auto on_new_data = [&](CLI::App* sub) {
    on_run(sub)
        ->add_option("--data", of.images.data, "Any images; by default the run's")
        ->type_name("DIR");
    sub->add_option("--labels", of.images.labels, "Their labels, with the columns path and label")
        ->type_name("FILE.csv")
        ->allow_extra_args(false);
    add_flag(*sub, "encoding", flags);
    add_choice(*sub, "--split", of.images.split, {"train", "validation", "test"},
               "Which images, if there are splits");
    add_flag(*sub, "skip-bad-images", flags);
    return sub;
  };
  const auto with_switches = [&](CLI::App* sub) {
    sub->add_option("--without", without,
                    "Switch these concepts off; `concepts` shows their numbers")
        ->type_name("CONCEPT[,CONCEPT...]")
        ->delimiter(',')
        ->allow_extra_args(false);
    return sub;
  };
  const auto with_rate = [&](CLI::App* sub) {
    sub->add_option("--rate", rate,
                    "The share of familiar images that may be called unknown or defective; by "
                    "default 0.05, or a defect run's own")
        ->type_name("X");
    return sub;
  };
  const auto finds_defects = [&] { return exists(RunFolder{of.run.folder}.defects()); };
  const auto of_defects = [&] {
    if (of.run.best || top > 0 || !without.empty() || !of.images.labels.empty() || of.images.split)
      throw UsageError(
          "--best, --top, --without, --labels and --split are for classifiers, and {} finds "
          "defects",
          of.run.folder);
    return DefectQuery{of.run.folder, paths, of.images.data, out, rate, of.run.device, sort_into};
  };
  with_data(command("calibrate",
                    "Give an older run the class centres by which it says 'none of these'", [&] {
                      return printout(calibrate({of.run, of.images.moved()}, terminal()));
                    }));
  with_rate(with_switches(on_new_data(
      command("evaluate",
              "Score the run on labelled images that it did not learn from: a folder's "
              "test split, or all of it",
              [&] {
                if (finds_defects()) return printout(evaluate_defects(of_defects(), terminal()));
                return printout(evaluate_run(
                    {of.run, of.images, without, rate.value_or(usual_flag_rate)}, terminal()));
              }))));
  CLI::App* assign =
      on_new_data(command("assign", "Write each image's cluster and its distance from it", [&] {
        return printout(assign_clusters({of, out}, terminal()), out);
      }));
  assign->add_option("--layer", of.layer, "By default the one before the output")
      ->type_name("NAME");
  assign
      ->add_option("--clusters,-k", of.k,
                   "K of a fresh k-means: on --data, or else the one that `clusters` draws")
      ->check(CLI::Range(1, 1000000));
  add_choice(*assign, "--mode", of.mode, {"", "sample", "spatial", "channel"},
             "By default the learned centres', or else sample");
  add_flag(*assign, "seed", flags);
  assign->add_option("--out", out, "The table")->type_name("FILE.csv")->required();

  CLI::App* compare =
      command("compare", "Write a page of several runs' settings, curves and scores", [&] {
        parsimony::compare({paths, out}, terminal());
        return Printout{{{"out", out}}, printable("comparison: " + out)};
      });
  compare->add_option("runs", paths, "Run folders, or a sweep's")->required();
  compare->add_option("--out", out, "The page")->type_name("FILE.html")->required();

  CLI::App* predict = with_switches(
      on_run(command("predict", "Classify image files, or find the defective ones", [&] {
        if (finds_defects()) return printout(predict_defects(of_defects(), terminal()), out);
        return printout(parsimony::predict({of.run, paths, top, without, out,
                                            rate.value_or(usual_flag_rate), sort_into},
                                           terminal()),
                        out);
      })));
  with_rate(predict);
  predict->add_option("images", paths, "Image files and folders")->required();
  predict->add_option("--out", out, "Write each image's best classes here")->type_name("FILE.csv");
  add_sort_into(*predict, sort_into, "Copy the images into a folder for each class, and unknown/");
  predict->add_option("--top", top, "Classes per image; by default 5, and 1 in a CSV")
      ->check(CLI::Range(1, 100000));

  SimilarCommand similar;
  similar.add_arguments(
      *command("similar", "Find the images that are like an image, or that fit some words",
               [&] { return similar.run(flags); }),
      flags);

  CLI::App* explain = with_switches(with_data(command(
      "explain", "Show why: an image's concepts, its nearest training images, or its defects", [&] {
        if (finds_defects()) return printout(explain_defects(of_defects(), terminal()));
        return printout(
            explain_images({of.run, paths, without, out, of.images.moved()}, terminal()));
      })));
  explain->add_option("images", paths, "Image files and folders")->required();
  explain->add_option("--out", out, "The picture: .png, .svg, .pdf or .html")->type_name("FILE");

  CLI::App* concepts = with_data(command("concepts", "Write a page of each class's concepts", [&] {
    return printout(write_concepts({of.run, out, of.k, of.images.moved()}, terminal()), out);
  }));
  concepts->add_option("--out", out, "The page")->type_name("FILE.html")->required();
  concepts
      ->add_option("--clusters,-k", of.k,
                   "Fit and keep this many; by default the learned ones, or ten a class")
      ->check(CLI::Range(1, 100000));

  CLI::App* table = command("table", "Average runs that differ only by seed", [&] {
    fmt::print("{}",
               format_comparison(parsimony::compare({paths}, terminal()), json ? "json" : format));
    return Printout{};
  });
  table->add_option("runs", paths, "Run folders")->required();
  table->add_option("--format", format)
      ->check(CLI::IsMember({"text", "markdown", "csv", "json"}))
      ->capture_default_str();

  return run_command(app, argc, argv, [&] {
    const Settings given = with_assignments({}, flags);
    of.run.device = given.device;
    of.images.encoding = given.data.encoding;
    of.images.skip_bad_images = given.data.skip_bad_images;
    of.seed = given.seed;
    print(chosen(), json);
  });
}

}  // namespace parsimony
