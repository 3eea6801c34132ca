#include "workflows/similar.h"

#include "engine/clustering/neighbours.h"
#include "workflows/naming/siglip_model.h"
#include "workflows/runs/setup.h"

namespace parsimony {
namespace {

struct Search {
  Points query{1};
  FileFeatures folder = {};
};

Search by_words(const SimilarOptions& options, Device& device,
                const std::vector<ImageFile>& files) {
  plain_words(options.words);  // which refuses them before anything is fetched
  SiglipModel model(options.names_init, device, options.device);
  return {model.of_texts({options.words}),
          model.of_files(files, {.bit_depth = options.backbone.bit_depth.value_or(0),
                                 .scaled = options.backbone.scaled_decoding.value_or(true)})};
}

Search by_image(const SimilarOptions& options, Device& device, std::vector<ImageFile> files) {
  Settings settings = backbone_settings(options.backbone);
  settings.device = options.device;
  check_settings(settings);
  const FeatureReader reader(load_backbone(settings, device), settings.device.threads);
  const Decoding decoding = read_options(settings, device).decoding;
  const auto of_query = [&](const Decoding& how) {
    const MonitorScope silence({});
    std::vector<ImageFile> one = {{options.image}};
    FileFeatures read = reader.of(one, how);
    if (!read.unreadable.empty()) throw Error("{}", read.unreadable[0]);
    return unit_length(std::move(read.rows));
  };
  Search search{of_query(decoding), reader.of(files, decoding)};
  search.folder.rows = unit_length(std::move(search.folder.rows));
  // The folder decides how 16-bit files are scaled.
  if (search.folder.images.decoding.bit_depth > 0)
    search.query = of_query(search.folder.images.decoding);
  return search;
}

}  // namespace

std::vector<Match> similar(const SimilarOptions& options, const Monitor& monitor) {
  const MonitorScope scope(monitor);
  if (options.image.empty() == options.words.empty())
    throw UsageError("give an image or some words to search for");
  if (options.top < 1) throw UsageError("--top must be at least 1, not {}", options.top);
  if (!std::filesystem::is_directory(options.data)) throw Error("{}: no such folder", options.data);
  const std::vector<ImageFile> files = list_images(options.data);
  Device device = open_device(options.device);
  const auto [query, folder] =
      options.words.empty() ? by_image(options, device, files) : by_words(options, device, files);
  for (const std::string& problem : folder.unreadable) note("skipped {}", problem);
  if (folder.rows.count() == 0) throw Error("{}: none of its images can be read", options.data);

  std::vector<float> cosines(folder.rows.count());
  for (int i = 0; i < folder.rows.count(); ++i)
    cosines[i] = std::min(dot(folder.rows[i], query[0]), 1.0F);
  std::vector<Match> matches;
  for (const int i : top_k(cosines, options.top))
    matches.push_back({folder.images.files[i].path, cosines[i]});
  return matches;
}

}  // namespace parsimony
