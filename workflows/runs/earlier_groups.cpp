#include "workflows/runs/earlier_groups.h"

#include "datasets/files/input.h"
#include "datasets/image_files.h"
#include "datasets/tables/label_rows.h"
#include "engine/files/atomic_file.h"
#include "workflows/text/text.h"

namespace parsimony {
namespace fs = std::filesystem;

// FNV-1a, as labelling.js has it. The page may not hold the key itself, which has whole paths in
// it.
static std::uint32_t short_hash(const std::string& text) {
  std::uint32_t hash = 0x811C9DC5;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x01000193;
  return hash;
}

void write_fingerprints(const fs::path& out, const fs::path& folder,
                        const std::vector<ImageFile>& files) {
  std::string text = csv_line({"path", "fingerprint"});
  for (const ImageFile& file : files)
    text += csv_line({csv_path(file.path.lexically_relative(folder)), file.hash.fingerprint()});
  write_atomically(out / fingerprints_file, text);
}

void migrate_groups(const fs::path& out, fs::path folder) {
  if (exists(out / page_notes_file) || !exists(out / "index.html")) return;
  const std::string page = read_bytes(out / "index.html");
  const std::size_t start = page.find(R"({"key":"[)");
  if (start == std::string::npos) return;
  const Json data = Json::parse(page.substr(start, page.find("</script>", start) - start));
  const std::string key = data.at("key");
  if (const fs::path then = Json::parse(key).at(1).get<std::string>(); is_directory(then))
    folder = then;
  std::map<std::string, std::size_t> numbers;
  for (const Json& path : data.at("paths")) numbers.emplace(path, numbers.size());
  std::vector<ImageFile> files = find_images(folder);
  std::vector<std::string> unreadable;
  hash_files(files, {}, unreadable);
  Json earlier = {
      {"key", short_hash(key)}, {"grouping", data.at("grouping")}, {"images", Json::array()}};
  for (const ImageFile& file : files) {
    if (const auto number =
            numbers.find(display_name(csv_path(file.path.lexically_relative(folder))));
        number != numbers.end())
      earlier["images"].push_back(
          {number->first, file.hash.fingerprint(), data.at("groups").at(number->second)});
  }
  write_fingerprints(out, folder, files);
  write_atomically(out / page_notes_file, to_text({{"earlier", earlier}}));
}

}  // namespace parsimony
