#include "workflows/grouping/file_features.h"

#include "datasets/folder_tree.h"
#include "datasets/image_files.h"
#include "workflows/runs/setup.h"

namespace parsimony {

std::vector<ImageFile> list_images(const std::filesystem::path& folder) {
  const FolderTree tree = FolderTree::scan(folder);
  for (const std::string& line : tree.notes()) note("{}", line);
  const std::vector<ImageFile> listed = tree.all_images();
  std::vector<ImageFile> files = without_links(listed);
  if (files.empty()) throw Error("{}: holds no images", folder.string());
  if (files.size() < listed.size())
    note("taken as the images that they lead to: {}",
         counted(listed.size() - files.size(), "link"));
  return files;
}

std::vector<std::string> give_hashes(std::vector<ImageFile>& files, int threads) {
  std::vector<std::string> problems;
  if (std::ranges::all_of(files, &ContentHash::is_known, &ImageFile::hash)) return problems;
  Stage stage("reading");
  hash_files(
      files,
      {.threads = threads, .progress = [&](int done, int total) { stage.reach(done, total); }},
      problems);
  return problems;
}

FileFeatures features_of_files(const Settings& settings, Device& device,
                               std::vector<ImageFile>& files) {
  return features_of_files(load_backbone(settings, device), read_options(settings, device).decoding,
                           settings.device.threads, files);
}

FileFeatures features_of_files(const TrainedModel& model, Decoding decoding, int threads,
                               std::vector<ImageFile>& files) {
  if (int& bits = decoding.bit_depth; bits == 0) {
    bits = bit_depth_in_use(files, threads);
    if (bits > 0 && bits < 16) note("the 16-bit files use {} bits, and are scaled by that", bits);
  }
  const Shape& image = model.network().image();
  const auto listed = [&] {
    return Images{.height = image.h,
                  .width = image.w,
                  .channels = image.c,
                  .labels = std::vector(files.size(), -1),
                  .files = files,
                  .decoding = decoding};
  };
  const FrozenFeatures frozen(model.model(), feature_node(model.network()), model.preprocessing(),
                              {.threads = threads});
  FileFeatures read{};
  if (frozen.may_know(listed())) read.unreadable = give_hashes(files, threads);
  read.images = listed();
  read.rows = frozen.of(read.images, read.unreadable);
  if (!files.empty() && !files[0].hash.is_known()) files = read.images.files;
  return read;
}

}  // namespace parsimony
