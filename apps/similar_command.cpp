#include "apps/similar_command.h"

#include <regex>

namespace parsimony {

void SimilarCommand::add_arguments(CLI::App& app, Assignments& flags) {
  app.add_option("query", query_, "An image file, or English words in quotes")->required();
  app.add_option("--data", options_.data, "Search every image under this folder")
      ->type_name("DIR")
      ->required();
  app.add_option("--top", options_.top, "How many to list")->type_name("N")->capture_default_str();
  add_backbone_flags(app, flags);
  add_names_init(app, options_.names_init);
  add_device_flags(app, flags);
}

// A file's name that is mistyped must not be searched for as words.
static bool names_a_file(const std::string& query) {
  std::error_code unusable;
  return std::filesystem::is_regular_file(query, unusable) ||
         query.find('/') != std::string::npos ||
         std::regex_match(std::filesystem::path(query).extension().string(),
                          std::regex(R"(\.[A-Za-z]\w{1,3})"));
}

Printout SimilarCommand::run(const Assignments& flags) {
  if (std::error_code unusable; std::filesystem::is_directory(query_, unusable))
    throw UsageError("{0} is a folder; give one image, or for the word write \"a photo of {0}\"",
                     query_);
  (names_a_file(query_) ? options_.image : options_.words) = query_;
  options_.backbone = backbone_of(flags);
  options_.device = with_assignments({}, flags).device;
  Printout all{Json::array(), ""};
  for (const auto& [image, similarity] : similar(options_, terminal())) {
    all.json.push_back({{"image", image}, {"similarity", similarity}});
    all.text +=
        fmt::format("{}{:.3f}  {}", all.text.empty() ? "" : "\n", similarity, printable(image));
  }
  return all;
}

}  // namespace parsimony
