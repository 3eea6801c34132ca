#include "workflows/defects.h"

#include "apps/command_line.h"

namespace parsimony {

static void print_defect_summary(const DefectSummary& run, const RunFolder& folder) {
  constexpr std::size_t most_listed = 20;
  fmt::print(
      "centres: {}, from {}\nthreshold: {:.3f}, which at most {:.3g}% of good images should "
      "exceed\n",
      run.centers, counted(run.images, "good image"), run.threshold, 100 * run.rate);
  fmt::print("good images that look defective: {}\n", run.suspects.size());
  for (const std::string& path :
       std::span(run.suspects).first(std::min(most_listed, run.suspects.size())))
    fmt::print("  {}\n", printable(path));
  for (const std::string& line : run.test ? run.test->in_words() : std::vector<std::string>())
    fmt::print("{}\n", line);
  fmt::print("report: {}\n", printable(folder.report()));
}

}  // namespace parsimony

int main(int argc, char** argv) {
  using namespace parsimony;
  CLI::App app("Learns what good images look like, so that defects can be found in others.",
               "parsimony-defects");
  describe(app,
           R"(  parsimony-defects --data good-tiles --out runs/tiles
  parsimony-inspect predict runs/tiles new-tiles --out verdicts.csv
  parsimony-inspect explain runs/tiles cracked.jpg --out where.png)");
  DefectOptions a;
  Assignments flags;
  bool json = false;
  app.add_option("--data", a.data, "A folder of good images, or a set in MVTec AD's layout")
      ->type_name("DIR")
      ->required();
  app.add_option("--out", a.out, "The run folder")->type_name("DIR")->required();
  app.add_option("--rate", a.rate, "The share of good images that may be called defective")
      ->type_name("X")
      ->capture_default_str();
  app.add_flag("--json", json, "Print the results as JSON");
  add_backbone_flags(app, flags);
  app.get_option("--image-size")->description("Resize to this square; by default 336");
  app.add_option("--layer", a.layer, "Whose positions are the patches; by default tokens")
      ->type_name("NAME")
      ->group("Model");
  add_flag(app, "seed", flags)
      ->description("Decides the folds and the first centres")
      ->group("Model");
  add_device_flags(app, flags);
  return run_command(app, argc, argv, [&] {
    const Settings given = with_assignments({}, flags);
    a.backbone = backbone_of(flags);
    a.seed = given.seed;
    a.device = given.device;
    const DefectSummary run = learn_good_images(a, terminal());
    json ? fmt::print("{}\n", to_text(run.to_json())) : print_defect_summary(run, {a.out});
  });
}
