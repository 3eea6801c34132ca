#include "workflows/explain.h"

#include "workflows/figures/explanation_figure.h"
#include "workflows/inspect/any_images.h"
#include "workflows/inspect/output.h"

namespace parsimony {

ExplainResult explain_images(const ExplainOptions& options, const Monitor& monitor) {
  constexpr std::size_t most_drawn = 40, at_once = 256;
  const OpenRun open(options.run, monitor);
  const std::vector<ImageFile> files = files_to_predict(options.paths);
  const bool draws = !options.out.empty();
  if (draws && files.size() > most_drawn)
    throw UsageError("--out draws at most {} images, and these are {}", most_drawn, files.size());
  if (draws) check_output({options.run.folder, options.moved}, options.out, "png|svg|pdf|html|htm");
  refuse_to_replace(options.out, files);
  Concepts concepts(open.run, {options.moved, options.run.best});
  const std::set<int> off = concepts.checked(options.without);
  if (draws) {
    for (const Images* images :
         {&concepts.data().train, &concepts.data().validation, &concepts.data().test})
      refuse_to_replace(options.out, images->files);
  }

  ExplainResult result{open.run.record().classes};
  Figure figure{0, 0};
  result.unreadable = decode_in_turn(
      {open.run.like_input(), open.reading(), at_once}, files, [&](const Images& images) {
        const std::vector<Explanation> all = explain(concepts.sheet(), images, off);
        for (int i = 0; i < images.count(); ++i) {
          result.explanations.emplace_back(path_of(images, i), all[i]);
          if (draws) draw_explanation(concepts, images, i, all[i], figure);
        }
      });
  if (draws && !result.explanations.empty())
    write_atomically(options.out, figure.encode(options.out));
  return result;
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
