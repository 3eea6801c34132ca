#include "workflows/grouping/group_page.h"

#include <algorithm>

#include "datasets/image_files.h"
#include "workflows/figures/html.h"

namespace parsimony {
namespace {

// The page holds its pictures, so their number is bounded, whatever that of the images.
constexpr std::size_t most_members = 3000, most_sets = 50, most_in_a_set = 8, most_doubts = 100;

template <class T>
std::span<const T> first_of(const std::vector<T>& all, std::size_t most) {
  return std::span(all).first(std::min(most, all.size()));
}

class GroupPage {
 public:
  explicit GroupPage(const Grouping& found) : found_(found) {}

  Json values() const {
    return {{"about", found_.about_groups()},
            {"questions", questions()},
            {"doubts", doubts()},
            {"disputed", disputed()},
            {"groups", groups()},
            {"outliers", strip(found_.outliers, "")},
            {"any_outliers", !found_.outliers.empty()},
            {"sets", counted(found_.duplicates.size(), "set")},
            {"duplicates", duplicates()}};
  }

 private:
  // A file that has since changed or gone leaves only its name.
  Json thumbnails(std::span<const int> which, int side) const {
    ReadOptions options{.decoding = found_.images.decoding};
    options.decoding.framing = Framing::pad;
    std::vector<ImageFile> files;
    std::vector<std::string> unreadable;
    Json all = Json::array();
    for (const int image : which) {
      files.emplace_back(found_.images.files[image]).label = static_cast<int>(all.size());
      all.push_back({{"image", image}, {"tip", found_.path_of(image)}});
    }
    const Images decoded = decode_good_images(files, {side, side, 3}, options, unreadable);
    for (int i = 0; i < decoded.count(); ++i) {
      Json& one = all[decoded.labels[i]];
      one.update(html::image(decoded.select({&i, 1}), one["tip"]));
    }
    return all;
  }

  Json strip(std::span<const int> which, const std::string& caption) const {
    return {{"thumbnails", thumbnails(which, 96)}, {"caption", caption}};
  }

  Json cards(std::span<const int> which, const std::vector<std::string>& captions,
             const std::string& count) const {
    Json all = thumbnails(which, which.size() > 500 ? 128 : 224);
    for (std::size_t i = 0; i < which.size(); ++i) all[i]["caption"] = captions[i];
    return {{"cards", all}, {"count", count}};
  }

  Json questions() const {
    std::vector<std::string> captions;
    for (const int image : found_.questions)
      captions.push_back(std::ranges::count(found_.drawn_at_random, image) > 0
                             ? "drawn at random"
                             : fmt::format("group {}", found_.group_of[image]));
    return cards(found_.questions, captions, counted(captions.size(), "image"));
  }

  Json doubts() const {
    if (found_.classes.empty()) return {};
    std::vector<int> images;
    std::vector<std::string> captions;
    for (const auto& [image, rival] : first_of(found_.contradictions, most_doubts)) {
      images.push_back(image);
      captions.push_back(
          fmt::format("{}: its neighbours are {}", found_.path_of(image), found_.classes[rival]));
    }
    return cards(images, captions, counted(found_.contradictions.size(), "label"));
  }

  Json disputed() const {
    std::vector<int> images;
    for (const auto& [image, label] : found_.rival_labels) images.push_back(image);
    return thumbnails(first_of(images, most_doubts), 128);
  }

  Json groups() const {
    const std::size_t half = std::clamp<std::size_t>(most_members / 3 / found_.groups.size(), 1, 3);
    Json all = Json::array();
    Stage stage("drawing");
    for (const Grouping::Group& group : found_.groups) {
      stage.reach(std::ssize(all), std::ssize(found_.groups));
      const std::span<const int> typical = first_of(group.typical, 2 * half);
      std::vector<int> borderline;
      for (const int image : first_of(group.borderline, 3 * half)) {
        if (borderline.size() < half && std::ranges::count(typical, image) == 0)
          borderline.push_back(image);
      }
      Json strips = Json::array({strip(typical, "typical")});
      if (!borderline.empty()) strips.push_back(strip(borderline, "borderline"));
      all.push_back({{"number", all.size()},
                     {"count", counted(group.typical.size(), "image")},
                     {"strips", strips}});
    }
    return all;
  }

  Json duplicates() const {
    Json all = Json::array();
    for (const std::vector<Grouping::Copy>& set : first_of(found_.duplicates, most_sets)) {
      std::vector<int> images;
      std::string caption = counted(set.size(), "image");
      for (const Grouping::Copy& copy : first_of(set, most_in_a_set)) {
        caption += (images.empty() ? ": " : ", ") + found_.path_of(copy.image);
        images.push_back(copy.image);
      }
      all.push_back(strip(images, caption));
    }
    return all;
  }

  const Grouping& found_;
};

// What the script needs. It is the one value that goes in unescaped, since a script has no
// entities. So no "<" is left, and no name can end the element.
std::string script_data(const Grouping& found, const Json& notes) {
  Json data = {{"id", notes.at("id")},
               {"earlier", notes.value("earlier", Json())},
               {"rivals", found.rival_labels},
               {"groups", found.group_of},
               {"labels", found.images.labels},
               {"classes", found.classes},
               {"random", found.drawn_at_random},
               {"paths", Json::array()}};
  for (int i = 0; i < found.images.count(); ++i) {
    data["paths"].push_back(csv_path(found.path_of(i)));
    data["fingerprints"].push_back(found.images.files[i].hash.fingerprint());
  }
  std::string text;
  for (const char c : to_text(data)) c == '<' ? text += "\\u003c" : text += c;
  return text;
}

}  // namespace

std::string group_page(const Grouping& grouping, const Json& notes, const std::filesystem::path&) {
  Json values = GroupPage(grouping).values();
  values["script_data"] = script_data(grouping, notes);
  return html::page(grouping.folder.filename(), "groups", std::move(values));
}

}  // namespace parsimony
