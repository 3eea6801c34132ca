#include "workflows/embed.h"

#include "workflows/grouping/file_features.h"
#include "workflows/inspect/any_images.h"

namespace parsimony {

Embedding embed(const EmbedOptions& options, const Monitor& monitor) {
  const MonitorScope scope(monitor);
  std::vector<ImageFile> files = files_to_predict(options.paths);
  Settings settings = backbone_settings(options.backbone);
  settings.device = options.device;
  check_settings(settings);
  Device device = open_device(settings.device);
  FileFeatures read = features_of_files(settings, device, files);
  Embedding result{{}, std::move(read.rows), std::move(read.unreadable)};
  for (const ImageFile& file : read.images.files) result.paths.push_back(file.path);
  return result;
}

}  // namespace parsimony
