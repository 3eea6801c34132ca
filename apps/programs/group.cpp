#include "workflows/group.h"

#include "apps/command_line.h"
#include "workflows/grouping/group_folder.h"
#include "workflows/naming/class_names.h"

namespace parsimony {

static std::string classes_in_words(const Grouping& found) {
  std::string text = "classes, with the guesses:";
  for (int label = 0; label <= std::ssize(found.classes); ++label) {
    const bool is_class = label < std::ssize(found.classes);
    text += fmt::format(
        "\n  {:>6}  {}",
        std::ranges::count(found.guesses, is_class ? label : -1, &Grouping::Guess::label),
        is_class ? printable(found.classes[label]) : "unknown");
  }
  return text;
}

static void print_grouping(const Grouping& found, const GroupFolder& out, bool json) {
  if (json) {
    return fmt::print(
        "{}\n",
        to_text({{"images", found.images.count()},
                 {"groups", found.groups.size()},
                 {"asked", found.questions.size()},
                 {"duplicate_sets", found.duplicates.size()},
                 {"contradicted", found.contradictions.size()},
                 {"unknown", std::ranges::count(found.guesses, -1, &Grouping::Guess::label)},
                 {"page", out.page().string()}}));
  }
  fmt::print("groups: {}\nduplicates: {}\n", found.about_groups(),
             counted(found.duplicates.size(), "set"));
  if (!found.classes.empty())
    fmt::print("contradicted by their neighbours: {}\n",
               counted(found.contradictions.size(), "label"));
  for (const auto& [image, rival] :
       std::span(found.contradictions)
           .first(std::min<std::size_t>(20, found.contradictions.size())))
    fmt::print("  {}\n", printable(fmt::format("{}: {}, among {}", found.path_of(image),
                                               found.label_of(image), found.classes[rival])));
  if (!found.guesses.empty()) fmt::print("{}\n", classes_in_words(found));
  if (found.questions.empty()) return fmt::print("page: {}\n", printable(out.page()));
  fmt::print("to label: {}, in {} or in ask.csv beside it\n",
             counted(found.questions.size(), "image"), printable(out.page()));
}

}  // namespace parsimony

int main(int argc, char** argv) {
  using namespace parsimony;
  CLI::App app("Groups images that have no labels, and chooses a few of them to label.",
               "parsimony-group");
  describe(app,
           R"(  parsimony-group --data photos
  parsimony-group --data photos --labels labels.csv --sort-into sorted
  parsimony-group --data photos --names heron,stork,egret --sort-into sorted
  parsimony-group --data photos --init runs/mine --labels labels.csv --ask 20 --out runs/more)");
  GroupOptions a;
  Assignments flags;
  bool json = false;
  app.add_option("--data", a.data, "Every image under this folder; the folders' names are ignored")
      ->type_name("DIR")
      ->required();
  app.add_option(
         "--out", a.out,
         "The folder for index.html and the tables; by default photos-groups, for --data photos")
      ->type_name("DIR");
  add_sort_into(app, a.sort_into,
                "Copy the images into a folder for each class, or else for each group");
  std::vector<std::string> names;
  app.add_option("--names", names,
                 "Guess the images' classes from these English names, or those on a file's lines")
      ->type_name("A,B,C|FILE.txt");
  app.add_option("--groups", a.request.groups, "How many; by default the silhouette decides")
      ->check(CLI::Range(1, max_groups));
  app.add_option("--ask", a.request.questions,
                 "How many images to label; by default two a group, and at least 20 to 60")
      ->check(CLI::Range(0, max_groups));
  app.add_option("--labels", a.labels, "The labels so far: check them, and ask about the rest")
      ->type_name("FILE.csv")
      ->allow_extra_args(false);
  app.add_flag("--json", json, "Print the results as JSON");
  add_backbone_flags(app, flags);
  add_names_init(app, a.names_init);
  add_flag(app, "seed", flags)
      ->description("Decides the images that are drawn at random")
      ->group("Model");
  add_flag(app, "encoding", flags);
  add_device_flags(app, flags);
  return run_command(app, argc, argv, [&] {
    const Settings given = with_assignments({}, flags);
    a.backbone = backbone_of(flags);
    a.encoding = given.data.encoding;
    a.request.seed = given.seed;
    a.device = given.device;
    if (!names.empty()) a.names = names_as_typed(names, a.encoding);
    if (app.count("--out") == 0) a.out = GroupFolder::usual_for(a.data).path;
    if (a.out.empty()) throw UsageError("--out is empty");
    print_grouping(group(a, terminal()), {a.out}, json);
  });
}
