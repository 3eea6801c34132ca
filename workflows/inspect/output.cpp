#include "workflows/inspect/output.h"

#include <regex>

#include "datasets/decode/picture.h"
#include "datasets/files/input.h"
#include "workflows/runs/run_folder.h"

namespace parsimony {
namespace fs = std::filesystem;
namespace {

bool has_suffix(const fs::path& path, const std::string& suffixes) {
  return std::regex_match(path.extension().string(),
                          std::regex("\\.(" + suffixes + ")", std::regex::icase));
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code missing;
  return equivalent(a, b, missing);
}

bool lies_in(const fs::path& path, const std::string& folder) {
  return !folder.empty() && *weakly_canonical(absolute(path))
                                    .lexically_relative(weakly_canonical(fs::absolute(folder)))
                                    .begin() != "..";
}

// What the file is, if it must stay.
std::string reason_to_keep(const Inputs& inputs, const fs::path& path,
                           const std::string& suffixes) {
  const fs::path real = weakly_canonical(absolute(path));
  if (const RunFolder owner{real.parent_path()};
      owner.holds_run() && std::ranges::count(owner.own_files(), real) > 0) {
    const bool own_report = real == owner.report() && is_same_file(owner.path, inputs.run) &&
                            has_suffix(real, suffixes);
    if (!own_report) return "one of the run's own files, in " + owner.path.string();
  }
  if (!is_regular_file(path)) return "";
  const Settings run = inputs.run.empty() ? Settings() : RunFolder{inputs.run}.settings();
  std::vector needed = {run.model.init, run.data.seen_classes};
  for (const Tables* tables : {&run.data.labels, &inputs.images.labels})
    needed.insert(needed.end(), tables->begin(), tables->end());
  for (const std::string& input : needed) {
    if (is_same_file(path, input)) return "one of the run's inputs";
  }
  const std::string start = naming(path, [&] { return read_start(path, 4096); });
  if (has_suffix(path, "safetensors|pth|ckpt|onnx") || start.find("{\"") == sizeof(std::uint64_t))
    return "a file of weights";
  if (const std::string_view format = image_format_of(start);
      !format.empty() &&
      (format != "PNG" || !suffixes.starts_with("png") || lies_in(path, run.data.unlabeled)))
    return "an image";
  if (!inputs.heading.empty() && start.find(inputs.heading) > byte_order_mark.size() &&
      start.find_first_of(",;\t") != std::string::npos)
    return "a table that this command did not write";
  const bool is_our_page = start.find(": Parsimony ") != std::string::npos &&
                           start.find(": Parsimony groups<") == std::string::npos;
  if (has_suffix(path, "html?") && !start.empty() && !is_our_page)
    return "a page that this program did not write";
  if (!has_suffix(path, suffixes) &&
      (lies_in(path, run.data.folder) || lies_in(path, inputs.images.data)))
    return "part of the data";
  return "";
}

}  // namespace

void check_output(const Inputs& inputs, const fs::path& path, const std::string& suffixes) {
  if (path.empty()) throw UsageError("--out is required: give a file to write, as {}", suffixes);
  if (has_suffix(path,
                 "png|jpe?g|gif|webp|tiff?|bmp|svg|pdf|eps|html?|md|txt|csv|tsv|xlsx|json|npy|npz|"
                 "pt|mat|h5") &&
      !has_suffix(path, suffixes))
    throw UsageError("--out {}: this command writes {}, not {}", path.string(), suffixes,
                     path.extension().string().substr(1));
  if (const std::string reason = reason_to_keep(inputs, path, suffixes); !reason.empty())
    throw UsageError("--out {} is {}, and would be replaced", path.string(), reason);
  if (path.has_parent_path()) create_directories(path.parent_path());
}

AtomicFile open_output(const Inputs& inputs, const fs::path& path, const std::string& suffixes) {
  check_output(inputs, path, suffixes);
  return AtomicFile(path);
}

void write_predictions(const fs::path& path, const std::string& table) {
  if (is_regular_file(path) && file_size(path) > 0 && read_bytes(path) != table)
    note("the earlier {} is kept as {}", path.string(), keep_copy_of(path).filename().string());
  write_atomically(path, table);
}

void refuse_to_replace(const fs::path& path, const std::vector<ImageFile>& inputs) {
  if (exists(path) && std::ranges::any_of(inputs, [&](const ImageFile& input) {
        return is_same_file(path, input.path);
      }))
    throw UsageError("--out {} is one of the input images, and would be replaced", path.string());
}

}  // namespace parsimony
