#include "workflows/defects.h"

#include "datasets/image_files.h"
#include "models/fitted/held_out.h"
#include "workflows/defects/defect_figure.h"
#include "workflows/defects/defect_page.h"
#include "workflows/defects/good_patches.h"
#include "workflows/inspect/any_images.h"
#include "workflows/inspect/output.h"
#include "workflows/runs/setup.h"
#include "workflows/sorting/sort_into.h"

namespace parsimony {
namespace {

namespace fs = std::filesystem;

void check_defect_folder(const RunFolder& folder) {
  if (folder.path.empty()) throw UsageError("--out is empty");
  folder.check_writable();
  for (const fs::path& file : {folder.defects(), folder.config(), folder.checkpoint(),
                               folder.summary(), folder.report(), folder.good_scores()}) {
    if (exists(symlink_status(file)))
      throw Error("{} is there already; use another --out, or delete the earlier run",
                  file.string());
  }
  // A run that was killed may have left these alone.
  if (exists(folder.backbone()) && !read_metadata(folder.backbone()).contains("for_defects"))
    throw Error("{} was not written by a run, and would be replaced; move it, or use another --out",
                folder.backbone().string());
}

struct OpenDefectRun {
  MonitorScope scope;
  Device device;
  DefectRun run;
  float threshold;

  OpenDefectRun(const DefectQuery& query, const Monitor& monitor)
      : scope(monitor),
        device(open_device(query.device)),
        run(DefectRun::load({query.run}, device, query.device)),
        threshold(run.threshold(query.rate)) {}

  // Calls also(a batch, an image's place in it, its matches) after each verdict.
  DefectVerdicts judge(const std::vector<ImageFile>& files,
                       const DefectRun::Visit& also = {}) const {
    DefectVerdicts verdicts{threshold};
    verdicts.unreadable =
        run.match(files, [&](const Images& batch, int i, const PatchMatches& matches) {
          const Shape& grid = run.layer().output;
          const auto worst = static_cast<int>(std::ranges::max_element(matches.distances) -
                                              matches.distances.begin());
          const int row = worst / grid.w, column = worst % grid.w;
          verdicts.images.push_back({path_of(batch, i),
                                     matches.score(),
                                     matches.score() > threshold,
                                     {(column + 0.5) / grid.w, (row + 0.5) / grid.h}});
          if (also) also(batch, i, matches);
        });
    return verdicts;
  }
};

}  // namespace

Json DefectSummary::to_json() const {
  Json json = {{"method", "defects"}, {"images", images},       {"centers", centers},
               {"rate", rate},        {"threshold", threshold}, {"suspects", suspects}};
  if (test) json["test"] = test->to_json();
  return json;
}

DefectSummary learn_good_images(const DefectOptions& options, const Monitor& monitor) {
  const MonitorScope scope(monitor);
  check_flag_rate(options.rate, "--rate");
  const RunFolder folder{options.out};
  check_defect_folder(folder);
  std::vector<std::string> notes;
  const std::vector<ImageFile> files = good_images_in(options.data, notes);
  for (const std::string& line : notes) note("{}", line);
  if (files.empty()) throw Error("{}: holds no images", options.data);
  Device device = open_device(options.device);
  note_device(device);
  DefectRun run = DefectRun::start(options.backbone, options.layer, files, device, options.device);
  run.data = fs::canonical(options.data);
  run.rate = options.rate;

  const RunLock lock(folder);
  check_defect_folder(folder);
  const GoodScores good = fit_to_good_images(run, files, folder.path, options.seed);
  DefectSummary summary{
      .images = run.good.count(),
      .centers = run.centers.count(),
      .threshold = run.threshold(),
      .rate = options.rate == 0 ? 0 : std::max(options.rate, least_rate(run.held_out.size())),
      .suspects = {},
      .test = std::nullopt};
  std::string table = csv_line({"path", "novelty", "suspect"});
  for (const int i : top_k(run.held_out, run.good.count())) {
    const bool is_suspect = run.held_out[i] > good.suspect_above;
    if (is_suspect) summary.suspects.push_back(run.relative_path(i));
    table += csv_line({csv_path(run.relative_path(i)), run.held_out[i], is_suspect});
  }
  run.save(folder);
  write_atomically(folder.good_scores(), csv_file(std::move(table)));
  try {
    if (has_test_images(options.data))
      summary.test = score_defects(run, test_images_in(options.data), summary.threshold);
  } catch (const Stopped&) {
    throw;
  } catch (const std::runtime_error& error) {
    note("warning: the run is saved, but its test images were not scored: {}", error.what());
  }
  write_atomically(folder.summary(), to_text(summary.to_json(), 2) + '\n');
  write_atomically(folder.report(),
                   defect_page(folder.name(), run, good, summary.threshold, summary.test));
  return summary;
}

DefectVerdicts predict_defects(const DefectQuery& query, const Monitor& monitor) {
  const OpenDefectRun open(query, monitor);
  if (!query.out.empty()) check_output({.heading = "path,novelty,defective"}, query.out, "csv");
  const Sorting sorting{query.sort_into, query.paths};
  if (!query.sort_into.empty()) sorting.check();
  std::vector<ImageFile> judged;
  DefectVerdicts verdicts = open.judge(
      files_to_predict(query.paths), [&](const Images& batch, int i, const PatchMatches& matches) {
        judged.push_back({.path = batch.files[i].path,
                          .label = matches.score() > open.threshold ? 1 : 0,
                          .hash = batch.files[i].hash});
      });
  if (!query.out.empty() && !verdicts.images.empty()) {
    std::string table = csv_line({"path", "novelty", "defective"});
    for (const DefectVerdicts::OfImage& one : verdicts.images)
      table += csv_line({csv_path(one.image), one.novelty, one.defective});
    write_predictions(query.out, csv_file(std::move(table)));
  }
  if (!query.sort_into.empty()) sorting.copy(judged, {"good", "defective"});
  return verdicts;
}

DefectVerdicts explain_defects(const DefectQuery& query, const Monitor& monitor) {
  constexpr std::size_t most_drawn = 40;
  const OpenDefectRun open(query, monitor);
  const std::vector<ImageFile> files = files_to_predict(query.paths);
  if (query.out.empty()) return open.judge(files);
  if (files.size() > most_drawn)
    throw UsageError("--out draws at most {} images, and these are {}", most_drawn, files.size());
  const fs::path data = query.data.empty() ? open.run.data : fs::path(query.data);
  check_output({}, query.out, "png|svg|pdf|html|htm");
  refuse_to_replace(query.out, files);
  if (is_directory(data)) refuse_to_replace(query.out, find_images(data));
  Figure figure{0, 0};
  DefectVerdicts verdicts =
      open.judge(files, [&](const Images& batch, int i, const PatchMatches& matches) {
        draw_defects({open.run, open.threshold, batch, i, matches}, data, figure);
      });
  if (!verdicts.images.empty()) write_atomically(query.out, figure.encode(query.out));
  return verdicts;
}

DefectScores evaluate_defects(const DefectQuery& query, const Monitor& monitor) {
  const OpenDefectRun open(query, monitor);
  return score_defects(open.run,
                       test_images_in(query.data.empty() ? open.run.data : fs::path(query.data)),
                       open.threshold);
}

}  // namespace parsimony
