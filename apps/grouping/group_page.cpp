#include "apps/grouping/group_page.h"

#include <algorithm>

#include "apps/figures/html.h"
#include "apps/terminal/progress.h"
#include "datasets/image_files.h"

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

  std::string body() const {
    return html::paragraph(found_.about_groups() + ".") +
           R"(<div class="bar"><button id="save">Save labels.csv</button><span id="status" role="status"></span>)"
           R"(<nav><a href="#label">Label</a> <a href="#groups">Groups</a> <a href="#outliers">Outliers</a> )"
           R"(<a href="#duplicates">Duplicates</a></nav></div><datalist id="names"></datalist>)" +
           questions() + doubts() + groups() + outliers() + duplicates();
  }

 private:
  // One <img> for each. A file that has since become unreadable leaves its name.
  std::vector<std::string> pictures(std::span<const int> which, int side) const {
    ReadOptions options{.decoding = found_.images.decoding};
    options.decoding.framing = Framing::pad;
    std::vector<ImageFile> files;
    std::vector<std::string> tags, unreadable;
    for (const int image : which) {
      files.push_back({found_.images.files[image].path, static_cast<int>(tags.size())});
      tags.push_back(html::escape(found_.path_of(image)));
    }
    const Images decoded = decode_good_images(files, {side, side, 3}, options, unreadable);
    for (int i = 0; i < decoded.count(); ++i) {
      std::string& tag = tags[decoded.labels[i]];
      tag = fmt::format(R"(<img alt="{0}" title="{0}" width="{1}" height="{1}" src="{2}">)", tag,
                        side, html::data_url(decoded.select({&i, 1}), false));
    }
    return tags;
  }

  std::string strip(std::span<const int> which, const std::string& caption = "") const {
    std::string text = R"(<div class="strip">)";
    for (const std::string& picture : pictures(which, 96)) text += picture;
    return "<div>" + text + "</div>" + (caption.empty() ? "" : html::paragraph(caption)) +
           "</div>\n";
  }

  std::string cards(std::span<const int> which, const std::vector<std::string>& captions) const {
    const std::vector<std::string> tags = pictures(which, which.size() > 500 ? 128 : 224);
    std::string text = R"(<div class="cards">)";
    for (std::size_t i = 0; i < which.size(); ++i)
      text += fmt::format(
          R"(<label class="card">{}<input data-image="{}" list="names" autocomplete="off" placeholder="name"><small>{}</small></label>)"
          "\n",
          tags[i], which[i], html::escape(captions[i]));
    return text + "</div>\n";
  }

  std::string questions() const {
    std::vector<std::string> captions;
    for (const int image : found_.questions)
      captions.push_back(fmt::format("group {}", found_.group_of[image]));
    return fmt::format(R"(<h2 id="label">{} to label</h2>)", counted(captions.size(), "image")) +
           R"(<p class="note">Type a name and press <kbd>Enter</kbd>. <kbd>↓</kbd> offers earlier names, <kbd>Enter</kbd> alone skips, )"
           "<kbd>Shift</kbd>+<kbd>Enter</kbd> goes back, <kbd>Ctrl</kbd>+<kbd>Enter</kbd> names "
           "the image's whole group, "
           "and <kbd>Ctrl</kbd>+<kbd>S</kbd> saves. This browser keeps what you type.</p>" +
           cards(found_.questions, captions);
  }

  std::string doubts() const {
    if (found_.classes.empty()) return "";
    std::vector<int> images;
    std::vector<std::string> captions;
    for (const auto& [image, rival] : first_of(found_.contradictions, most_doubts)) {
      images.push_back(image);
      captions.push_back(
          fmt::format("{}: its neighbours are {}", found_.path_of(image), found_.classes[rival]));
    }
    return fmt::format("<h2>{} that neighbours contradict</h2>",
                       counted(found_.contradictions.size(), "label")) +
           html::paragraph("Of two that disagree, either may be wrong. contradicted.csv has all.") +
           cards(images, captions);
  }

  std::string groups() const {
    const std::size_t half = std::clamp<std::size_t>(most_members / 3 / found_.groups.size(), 1, 3);
    std::string text =
        R"(<h2 id="groups">Groups</h2>)" +
        html::paragraph(
            "A group's name goes to all its members, except those that have a label of "
            "their own or were skipped. Look at the borderline ones first.");
    ProgressBar bar("drawing");
    for (std::size_t number = 0; number < found_.groups.size(); ++number) {
      const Grouping::Group& group = found_.groups[number];
      const std::span<const int> typical = first_of(group.typical, 2 * half);
      std::vector<int> borderline;
      for (const int image : first_of(group.borderline, 3 * half)) {
        if (borderline.size() < half && std::ranges::count(typical, image) == 0)
          borderline.push_back(image);
      }
      text += fmt::format(
          R"(<section class="group"><label><b>Group {0}</b>, {1} <input data-group="{0}" list="names" autocomplete="off" placeholder="name them all"></label>)"
          R"(<div class="strips">{2}{3}</div></section>)",
          number, counted(group.typical.size(), "image"), strip(typical, "typical"),
          borderline.empty() ? "" : strip(borderline, "borderline"));
      bar.show(static_cast<Index>(number), std::ssize(found_.groups));
    }
    return text;
  }

  std::string outliers() const {
    return R"(<h2 id="outliers">Outliers</h2>)" +
           html::paragraph(
               found_.outliers.empty()
                   ? "There are too few images to tell."
                   : "The images that are least like any others. Point at one for its path.") +
           strip(found_.outliers);
  }

  std::string duplicates() const {
    std::string text = R"(<h2 id="duplicates">Duplicates</h2>)" +
                       html::paragraph(counted(found_.duplicates.size(), "set") +
                                       " of images that are the same or nearly so. duplicates.csv "
                                       "has all. Look before you delete.");
    for (const std::vector<Grouping::Copy>& set : first_of(found_.duplicates, most_sets)) {
      std::vector<int> images;
      std::string caption = counted(set.size(), "image");
      for (const Grouping::Copy& copy : first_of(set, most_in_a_set)) {
        caption += (images.empty() ? ": " : ", ") + found_.path_of(copy.image);
        images.push_back(copy.image);
      }
      text += strip(images, caption);
    }
    return text;
  }

  const Grouping& found_;
};

// What the script needs. No "<" is left, so no name can end the element.
std::string script_data(const Grouping& found, const std::filesystem::path& out) {
  Json data = {{"key", to_text({"parsimony", found.folder.string(), out.string()})},
               {"groups", found.group_of},
               {"labels", found.images.labels},
               {"classes", found.classes},
               {"paths", Json::array()}};
  for (int i = 0; i < found.images.count(); ++i)
    data["paths"].push_back(csv_path(found.path_of(i)));
  data["grouping"] =
      std::to_string(std::hash<std::string>{}(to_text({data["paths"], data["groups"]})));
  std::string text;
  for (const char c : to_text(data)) c == '<' ? text += "\\u003c" : text += c;
  return text;
}

}  // namespace

std::string group_page(const Grouping& grouping, const std::filesystem::path& out) {
  return html::page(
      grouping.folder.filename(), "groups",
      fmt::format("<style>{}</style>{}<script id=\"data\" type=\"application/json\">{}</script>\n"
                  "<script>{}</script>",
                  embedded_app_files().at("labelling.css"), GroupPage(grouping).body(),
                  script_data(grouping, out), embedded_app_files().at("labelling.js")));
}

}  // namespace parsimony
