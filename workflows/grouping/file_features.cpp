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
  return FeatureReader(load_backbone(settings, device), settings.device.threads)
      .of(files, read_options(settings, device).decoding);
}

FeatureReader::FeatureReader(TrainedModel model, int threads)
    : model_(std::move(model)),
      frozen_(model_.model(), feature_node(model_.network()), model_.preprocessing(),
              {.threads = threads}),
      threads_(threads) {}

FileFeatures FeatureReader::of(std::vector<ImageFile>& files, Decoding decoding) const {
  if (int& bits = decoding.bit_depth; bits == 0) {
    bits = bit_depth_in_use(files, threads_);
    if (bits > 0 && bits < 16) note("the 16-bit files use {} bits, and are scaled by that", bits);
  }
  const Shape& image = model_.network().image();
  const auto listed = [&] {
    return Images{.height = image.h,
                  .width = image.w,
                  .channels = image.c,
                  .labels = std::vector(files.size(), -1),
                  .files = files,
                  .decoding = decoding};
  };
  FileFeatures read{};
  if (frozen_.may_know(listed())) read.unreadable = give_hashes(files, threads_);
  read.images = listed();
  read.rows = frozen_.of(read.images, read.unreadable);
  if (!files.empty() && !files[0].hash.is_known()) files = read.images.files;
  return read;
}

}  // namespace parsimony
