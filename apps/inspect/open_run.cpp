#include "apps/inspect/open_run.h"

#include <regex>

namespace parsimony {

AtomicFile open_output(const RunFolder& folder, const std::filesystem::path& path,
                       const std::string& suffixes) {
  static const std::regex known(
      R"(\.(png|jpe?g|gif|webp|tiff?|bmp|svg|pdf|eps|html?|md|txt|csv|tsv|xlsx|json|npy|npz|pt|mat|h5))",
      std::regex::icase);
  if (const std::string suffix = path.extension();
      std::regex_match(suffix, known) &&
      !std::regex_match(suffix, std::regex("\\.(" + suffixes + ")", std::regex::icase)))
    throw UsageError("--out {}: this command writes {}, not {}", path.string(), suffixes,
                     suffix.substr(1));
  for (const std::filesystem::path& own :
       {folder.config(), folder.metrics(), folder.summary(), folder.checkpoint(), folder.best()}) {
    if (exists(path) && exists(own) && equivalent(path, own))
      throw UsageError("--out {} is one of the run's own files", path.string());
  }
  if (path.has_parent_path()) create_directories(path.parent_path());
  return AtomicFile(path);
}

}  // namespace parsimony
