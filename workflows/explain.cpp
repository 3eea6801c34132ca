#include "workflows/explain.h"

#include "workflows/explaining/nearest_figure.h"
#include "workflows/explaining/training_data.h"
#include "workflows/figures/explanation_figure.h"
#include "workflows/inspect/any_images.h"
#include "workflows/inspect/output.h"

namespace parsimony {
namespace {

struct Explaining {
  const ExplainOptions& options;
  const OpenRun& open;
  std::vector<ImageFile> files;
  ExplainResult result{open.run.record().classes};
  Figure figure{0, 0};

  bool draws() const { return !options.out.empty(); }

  void refuse_to_draw_over(const Data& data) const {
    for (const Images* images : {&data.train, &data.validation, &data.test, &data.unlabeled})
      refuse_to_replace(options.out, images->files);
  }

  void in_turns(std::size_t at_once, const std::function<void(const Images&)>& take) {
    result.unreadable =
        decode_in_turn({open.run.like_input(), open.reading(), at_once}, files, take);
  }

  void by_concepts() {
    Concepts concepts(open.run, {options.moved, options.run.best});
    const std::set<int> off = concepts.checked(options.without);
    if (draws()) refuse_to_draw_over(concepts.data());
    in_turns(256, [&](const Images& images) {
      const std::vector<Explanation> all = explain(concepts.sheet(), images, off);
      for (int i = 0; i < images.count(); ++i) {
        result.explanations.emplace_back(path_of(images, i), all[i]);
        if (draws()) draw_explanation(concepts, images, i, all[i], figure);
      }
    });
  }

  ImageSearch search_of_training_images() const {
    const Data data = training_data(open.run, options.moved);
    if (draws()) refuse_to_draw_over(data);
    return {open.run, data, open.threads};
  }

  void by_nearest_images() {
    ImageSearch search = search_of_training_images();
    in_turns(64, [&](const Images& images) {
      const std::vector<NearestImages> all = search.explain(images);
      for (int i = 0; i < images.count(); ++i) {
        result.nearest_images.emplace_back(path_of(images, i), all[i]);
        if (draws()) draw_nearest(search, images, i, all[i], figure);
      }
    });
  }
};

}  // namespace

ExplainResult explain_images(const ExplainOptions& options, const Monitor& monitor) {
  constexpr std::size_t most_drawn = 40;
  const OpenRun open(options.run, monitor);
  if (open.run.network().task() != Task::classify)
    throw Error("{} is an autoencoder, which has no predictions to explain", options.run.folder);
  Explaining job{options, open, files_to_predict(options.paths)};
  if (job.draws()) {
    if (job.files.size() > most_drawn)
      throw UsageError("--out draws at most {} images, and these are {}", most_drawn,
                       job.files.size());
    check_output({options.run.folder, options.moved}, options.out, "png|svg|pdf|html|htm");
    refuse_to_replace(options.out, job.files);
  }
  // With --without, a network that has no concepts says why.
  has_concepts(open.run) || !options.without.empty() ? job.by_concepts() : job.by_nearest_images();
  if (!job.figure.pictures.empty()) write_atomically(options.out, job.figure.encode(options.out));
  return std::move(job.result);
}

ConceptSummary write_concepts(const ConceptOptions& options, const Monitor& monitor) {
  const OpenRun open(options.run, monitor);
  AtomicFile file = open_output({options.run.folder, options.moved}, options.out, "html|htm");
  Concepts concepts(open.run, {options.moved, options.run.best, options.k});
  ConceptSummary summary = summarize(concepts);
  file.write(concept_page(concepts, summary));
  file.commit();
  return summary;
}

}  // namespace parsimony
