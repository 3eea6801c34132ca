// The subcommands that say why a run predicts what it does.
#include "apps/concepts/concept_page.h"
#include "apps/concepts/explanation.h"
#include "apps/figures/html.h"
#include "apps/inspect/any_images.h"
#include "apps/inspect/output.h"
#include "datasets/files/input.h"
#include "datasets/image_files.h"

namespace parsimony {

static std::string explanation_in_words(const Json& why) {
  const Json& rival = why["runner_up"];
  std::string text =
      printable(fmt::format("{}: {} with a logit of {:.2f}, ahead of {} with {:.2f}",
                            why.value("image", ""), why.value("class", ""), why.value("logit", 0.0),
                            rival.value("class", ""), rival.value("logit", 0.0)));
  constexpr std::size_t most = 5;
  double others = 0;
  for (std::size_t i = 0; i < why["concepts"].size(); ++i) {
    const Json& part = why["concepts"][i];
    if (i >= most) others += part.value("contribution", 0.0);
    if (i < most)
      text += fmt::format("\n  {:+6.2f}  concept {}, {:.0f}% of the image",
                          part.value("contribution", 0.0), part.value("id", 0),
                          100 * part.value("share", 0.0));
  }
  return text +
         fmt::format("\n  {:+6.2f}  other concepts\n  {:+6.2f}  bias\n  {:+6.2f}  remainder\n",
                     in_hundredths(others), in_hundredths(why["bias"]),
                     in_hundredths(why["remainder"]));
}

static std::string encode_explanations(const Figure& figure, const std::filesystem::path& out) {
  if (!folded(out.extension()).starts_with(".htm")) return figure.encode(out);
  return html::page("Explanations", "explanations",
                    html::paragraph("Each image has the regions of its strongest concepts, and "
                                    "beside it the training patches nearest each one's centre.") +
                        R"(<div class="drawing">)" + figure.encode("page.svg") + "</div>");
}

void explain_command(const InspectArguments& arguments) {
  constexpr std::size_t most_drawn = 40, at_once = 256;
  const OpenRun open(arguments);
  const SavedRun& run = open.run;
  const std::vector<ImageFile> files = files_to_predict(arguments.paths);
  const bool draws = !arguments.out.empty();
  if (draws && files.size() > most_drawn)
    throw UsageError("--out draws at most {} images, and these are {}", most_drawn, files.size());
  if (draws) check_output(arguments, arguments.out, "png|svg|pdf|html|htm");
  refuse_to_replace(arguments.out, files);
  Concepts concepts(run, {{arguments.data, arguments.labels}, arguments.best});
  const std::set<int> off = concepts.checked(arguments.without);
  if (draws) {
    for (const Images* images :
         {&concepts.data().train, &concepts.data().validation, &concepts.data().test})
      refuse_to_replace(arguments.out, images->files);
  }

  Json results = Json::array();
  Figure figure{0, 0};
  std::string text;
  std::vector<std::string> problems;
  for (std::size_t first = 0; first < files.size(); first += at_once) {
    const Images images =
        decode_good_images(std::span(files).subspan(first, std::min(at_once, files.size() - first)),
                           like_input(run), run.read_options(open.settings), problems);
    if (images.count() == 0) continue;
    const std::vector<Explanation> all = explain(concepts, images, off);
    for (int i = 0; i < images.count(); ++i) {
      results.emplace_back(Json{{"image", path_of(images, i)}})
          .update(all[i].to_json(run.record().classes));
      text += explanation_in_words(results.back());
      if (draws) draw_explanation(concepts, images, i, all[i], figure);
    }
  }
  if (draws && !results.empty())
    write_atomically(arguments.out, encode_explanations(figure, arguments.out));
  if (!results.empty()) print_result(arguments, results, text.substr(0, text.size() - 1));
  refuse_unread(problems, files.size());
}

void concepts_command(const InspectArguments& arguments) {
  const OpenRun open(arguments);
  AtomicFile file = open_output(arguments, arguments.out, "html|htm");
  Concepts concepts(open.run,
                    {{arguments.data, arguments.labels}, arguments.best, arguments.clusters});
  ConceptPage page = concept_page(concepts);
  file.write(page.html);
  file.commit();
  page.json["out"] = arguments.out;
  print_result(arguments, page.json,
               page.headline + "\n" + printable("concepts: " + arguments.out));
}

}  // namespace parsimony
