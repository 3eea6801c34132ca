#include "workflows/grouping/group_page.h"

#include <algorithm>

#include "datasets/tables/label_text.h"
#include "workflows/figures/html.h"
#include "workflows/grouping/page_pictures.h"

namespace parsimony {
namespace {

// A picture in the page takes about 10 kB at the large size, and 4 kB at the small one.
constexpr int large_side = 224, small_side = 128;
constexpr std::size_t most_large = 500, most_in_the_page = 2000;
constexpr std::size_t most_sets = 50, most_in_a_set = 8, most_doubts = 100;

template <class T>
std::span<const T> first_of(const std::vector<T>& all, std::size_t most) {
  return std::span(all).first(std::min(most, all.size()));
}

// Group by group, from the images that are most surely in it to the borderline ones.
std::vector<int> order_shown(const Grouping& found) {
  std::vector<int> order;
  for (const Grouping::Group& group : found.groups)
    order.insert(order.end(), group.borderline.rbegin(), group.borderline.rend());
  return order;
}

Json doubts_shown(const Grouping& found) {
  Json doubts = Json::array();
  for (const auto& [image, rival] : first_of(found.contradictions, most_doubts))
    doubts.push_back({image, rival});
  return doubts;
}

Json duplicates_shown(const Grouping& found) {
  Json sets = Json::array();
  for (const std::vector<Grouping::Copy>& set : first_of(found.duplicates, most_sets)) {
    std::vector<int> images;
    for (const Grouping::Copy& copy : first_of(set, most_in_a_set)) images.push_back(copy.image);
    sets.push_back({{"count", set.size()}, {"images", images}});
  }
  return sets;
}

// A signed byte for each value.
std::string coarse_bytes(const Points& points) {
  float largest = 1e-9F;
  for (const float value : points.values) largest = std::max(largest, std::abs(value));
  std::string bytes;
  for (const float value : points.values)
    bytes += static_cast<char>(std::lround(127 * value / largest));
  return as_base64(bytes);
}

// The page always holds the images that it asks about, so it can be answered without its packs.
void add_pictures(const Grouping& found, const std::filesystem::path& out, Json& data) {
  const std::vector<int> order = order_shown(found);
  const bool holds_all = order.size() <= most_in_the_page;
  std::vector<int> large = order.size() <= most_large ? order : found.questions;
  for (const Contradiction& doubt : first_of(found.contradictions, most_doubts))
    large.push_back(doubt.point);
  const std::set<int> first(large.begin(), large.end());
  large.assign(first.begin(), first.end());
  std::vector<int> small;
  for (const int image : order) {
    if (holds_all && !first.contains(image)) small.push_back(image);
  }

  Json held = Json::array();
  const auto hold = [&](const std::vector<int>& which, int side) {
    std::vector<std::string> pictures = page_pictures(found.images, which, side);
    for (std::size_t i = 0; i < which.size(); ++i)
      held.push_back({which[i], std::move(pictures[i])});
  };
  hold(large, large.size() <= most_large ? large_side : small_side);
  if (!small.empty()) hold(small, small_side);
  const PicturePacks packs(out);
  std::vector<std::string> names;
  if (!holds_all) names = packs.write(found.images, order, small_side);
  packs.keep_only(names);
  data["pictures"] = std::move(held);
  data["packs"] = {
      {"folder", PicturePacks::folder_name}, {"size", PicturePacks::pack_size}, {"names", names}};
}

Json page_data(const Grouping& found, const Json& notes) {
  Json paths, fingerprints, cells, guesses = Json::array();
  for (int i = 0; i < found.images.count(); ++i) {
    paths.push_back(csv_path(found.path_of(i)));
    fingerprints.push_back(found.images.files[i].hash.fingerprint());
    cells.push_back({found.map[i].x, found.map[i].y});
  }
  for (const Grouping::Guess& guess : found.guesses)
    guesses.push_back({guess.label, std::lround(100 * guess.confidence)});
  return {{"id", notes.at("id")},
          {"earlier", notes.value("earlier", Json())},
          {"paths", std::move(paths)},
          {"fingerprints", std::move(fingerprints)},
          {"classes", found.classes},
          {"missing", missing_label_pattern},
          {"labels", found.images.labels},
          {"rivals", found.rival_labels},
          {"skipped", found.skipped},
          {"guesses", std::move(guesses)},
          {"groups", found.group_of},
          {"order", order_shown(found)},
          {"cells", std::move(cells)},
          {"features", coarse_bytes(found.short_features)},
          {"questions", found.questions},
          {"random", found.drawn_at_random},
          {"doubts", doubts_shown(found)},
          {"outliers", found.outliers},
          {"duplicates", duplicates_shown(found)}};
}

// The one value that goes in unescaped, since a script has no entities. So no "<" is left, and no
// name can end the element.
std::string as_script(Json data) {
  std::string text;
  for (const char c : to_text(std::move(data))) c == '<' ? text += "\\u003c" : text += c;
  return text;
}

}  // namespace

std::string group_page(const Grouping& grouping, const Json& notes,
                       const std::filesystem::path& out) {
  Json data = page_data(grouping, notes);
  add_pictures(grouping, out, data);
  const auto count_if_any = [](const auto& all, const char* noun) {
    return all.empty() ? "" : counted(all.size(), noun);
  };
  return html::page(grouping.folder.filename(), "groups",
                    {{"about", grouping.about_groups()},
                     {"questions", count_if_any(grouping.questions, "image")},
                     {"doubts", count_if_any(grouping.contradictions, "label")},
                     {"any_outliers", !grouping.outliers.empty()},
                     {"sets", counted(grouping.duplicates.size(), "set")},
                     {"script_data", as_script(std::move(data))}});
}

}  // namespace parsimony
