#include "workflows/naming/guess_names.h"

#include "datasets/files/input.h"
#include "models/fitted/naming.h"
#include "workflows/grouping/given_labels.h"

namespace parsimony {

static std::string caption_of(const std::string& words) { return "a photo of a " + words; }

NameGuesser::NameGuesser(std::vector<ClassName> names, const std::string& weights, Device& device,
                         const DeviceSettings& settings)
    : names_(std::move(names)), device_(device), model_(weights, device, settings) {
  std::vector<std::string> captions;
  for (const ClassName& name : names_) captions.push_back(caption_of(name.words));
  words_ = model_.of_texts(captions);
}

// Without a name, every answer of SigLIP's would be a vote against the class, and outvote its
// labels.
void NameGuesser::name_labelled_classes(const std::vector<std::string>& classes) {
  std::set<std::string> labels, words;
  for (const ClassName& name : names_)
    labels.insert(folded(name.label)), words.insert(plain_words(name.words));
  std::vector<std::string> captions;
  for (const std::string& label : classes) {
    if (labels.contains(folded(label))) continue;
    try {
      if (!words.insert(plain_words(label)).second) throw UsageError("it reads like another name");
      note("names:  '{}' is among your labels, so it is taken as a name too", label);
      names_.push_back({label, label});
      captions.push_back(caption_of(label));
    } catch (const UsageError&) {
      note(
          "warning: few other images will get your label '{0}' unless you describe it in --names, "
          "as in '{0}=grey heron'",
          label);
    }
  }
  if (!captions.empty())
    std::ranges::copy(model_.of_texts(captions).values, std::back_inserter(words_.values));
}

// A class that has several names takes the best of them, and one that has none is never the answer.
Points NameGuesser::logits_of(const std::vector<int>& images, const Labels& class_of_name,
                              const Grouping& found) {
  const MonitorScope silence({});
  const FileFeatures read =
      model_.of_files(found.images.select(images).files, found.images.decoding);
  if (!read.unreadable.empty()) throw Error("{}", read.unreadable[0]);
  Points logits{static_cast<int>(found.classes.size()),
                std::vector(images.size() * found.classes.size(), -INFINITY)};
  for_each_product(device_, read.rows, words_, [&](int i, std::span<const float> cosines) {
    for (std::size_t name = 0; name < cosines.size(); ++name) {
      float& logit = logits[i][class_of_name[name]];
      logit = std::max(logit, model_.odds()(cosines[name]));
    }
  });
  return logits;
}

void NameGuesser::guess(std::uint64_t seed, Grouping& found) {
  name_labelled_classes(found.classes);
  Labels class_of_name;
  for (const ClassName& name : names_)
    class_of_name.push_back(class_called(name.label, found.classes));
  const int count = found.images.count();
  Stage stage("naming");
  const Judge judge = [&](const std::vector<int>& images) {
    const int before = std::exchange(asked_, asked_ + static_cast<int>(images.size()));
    stage.reach(before, std::max(asked_, static_cast<int>(usual_share_asked * count)),
                count > 2000);
    return logits_of(images, class_of_name, found);
  };
  const Spread named = name_by_asking(device_, found.features, found.images.labels,
                                      static_cast<int>(found.classes.size()), judge, seed);
  for (int i = 0; i < count; ++i) found.guesses.push_back({named.labels[i], named.confidences[i]});
  for (const int i : found.skipped) found.guesses[i] = {};
  note("names:  SigLIP was asked about {} of {}", asked_, counted(count, "image"));
}

double most_flops_for_names(Index images) {
  return usual_share_asked * static_cast<double>(images) * siglip::image_tower().forward_flops();
}

}  // namespace parsimony
