#include "workflows/training/training_run.h"

#include "datasets/files/input.h"
#include "datasets/folder_tree.h"
#include "datasets/formats.h"
#include "engine/files/atomic_file.h"
#include "engine/training/checkpoint.h"
#include "engine/training/through_centers.h"
#include "models/features/features.h"
#include "models/features/frozen_features.h"
#include "models/fitted/class_concepts.h"
#include "workflows/data/advice.h"
#include "workflows/reports/run_report.h"
#include "workflows/runs/data_identity.h"
#include "workflows/runs/duration.h"
#include "workflows/runs/precision.h"
#include "workflows/settings/recipes.h"
#include "workflows/training/best_checkpoint.h"
#include "workflows/training/fit_calibration.h"
#include "workflows/training/rare_margin.h"
#include "workflows/training/run_checks.h"
#include "workflows/training/spread.h"

namespace parsimony {

static std::optional<RunRecord> saved_record(const Settings& settings, const RunRequest& request,
                                             const Communicator& world) {
  const RunFolder folder{settings.output.folder};
  if (world.leads() && !request.dry_run) check_folder(folder, settings, request.resume);
  if (!request.resume || !exists(folder.checkpoint())) return std::nullopt;
  return RunRecord::load(read_safetensors(folder.checkpoint()));
}

TrainingRun::TrainingRun(const Settings& settings, RunRequest request, Device& device,
                         Communicator& world)
    : request_(request),
      settings_(with_precision_chosen(checked(settings, request.dry_run, world.size()), device)),
      folder_{settings_.output.folder},
      world_(world),
      saved_(saved_record(settings_, request_, world)),
      device_(device),
      data_(checked_data()),
      network_(make_network(settings_, data_)),
      options_(training_options(settings_, network_)),
      memory_(memory_needed(settings_, network_, options_, data_, world, device_)) {
  if (settings_.regularizers.rare_margin > 0)
    options_.loss = with_rare_margin(
        options_, static_cast<float>(settings_.regularizers.rare_margin), data_, device_);
  check_batch_norm(network_, settings_);
  const ModelSettings& model = settings_.model;
  if (!saved_ && !model.pretrained && model.init.empty() && !model.freeze.empty())
    throw UsageError(
        "--freeze {} would keep random weights up to that layer; give --init, or train it all",
        model.freeze);
  if (settings_.model.through_centers) mean_head_of(network_);  // which throws if there is none
  if (saved_ && request_.in_sweep) {
    check_same_bits(folder_, settings_);
    check_same_init(folder_, settings_.model.init);
  }
}

static void note_time_on_photographs(const Settings& settings, Device& device) {
  const DataSettings& data = settings.data;
  if (!settings.model.pretrained || settings.optimizer.epochs == 0 ||
      !std::filesystem::is_directory(data.folder) || holds_published_set(data.folder))
    return;
  const auto epochs = static_cast<double>(settings.optimizer.epochs);
  const bool is_augmented = data.flip || data.crop > 0 || data.resized_crop < 1;
  note_duration(settings, device, FolderTree::scan(data.folder).all_images(),
                !trains_only_last_layer(settings) ? 3 * epochs
                : is_augmented                    ? epochs
                                                  : 1);
}

Data TrainingRun::checked_data() {
  check_devices(device_, world_);
  if (!saved_ && !request_.in_sweep && world_.size() == 1)
    note_time_on_photographs(settings_, device_);
  if (!saved_) inherited_ = learning_of(settings_.model.init, device_, settings_.data);
  Data data = saved_
                  ? read_and_migrate(*saved_, folder_, settings_, device_, request_.cache)
                  : read_data(settings_, device_, {.inherited = inherited_.all()}, request_.cache);
  if (const int bits = data.train.decoding.bit_depth; bits > 0 && bits < 16)
    settings_.data.bit_depth = bits;
  const auto refuse = [&](const std::string& change) {
    if (!change.empty())
      throw Error("cannot resume {}: this is other data than it was trained on: {}",
                  folder_.path.string(), change);
  };
  if (saved_) refuse(change_in_set(*saved_, data));
  data = select_data(std::move(data), settings_, device_);
  if (saved_ && saved_->identity.value("selection", Json()) != selection_checksum(data))
    refuse("the training images or their labels differ");
  settings_ = with_epochs_counted(settings_, data);
  if (saved_) saved_->identify(data, settings_);
  leave_out_learnt(data, (saved_ ? saved_->learnt : inherited_).all());
  return data;
}

static void note_data(const Data& data) {
  note("data:   {}, {} training{} and {} test images of {} x {}, {} classes{}", data.format,
       data.train.count(),
       data.validation.count() > 0 ? fmt::format(", {} validation", data.validation.count()) : "",
       data.test.count(), data.train.width, data.train.height, data.classes.size(),
       data.train.streamed() ? "; streamed from their files" : "");
  if (data.is_of_folders())
    note("        classes: {}", list_of({data.classes.begin(), data.classes.end()}, 12));
  for (const std::string& line : data.notes) note("        {}", line);
}

void TrainingRun::introduce() const {
  note_device(device_, world_);
  note_data(data_);
  for (const std::string& line : advice_on(data_, settings_)) note("        {}", line);
  note("model:  {}, {} parameters, {}", network_.name(), network_.parameter_count(),
       method_name(settings_));
  if (!settings_.model.freeze.empty())
    note("        frozen up to {}{}{}", settings_.model.freeze,
         settings_.device.precision == PrecisionChoice::int8 ? ", in int8" : "",
         settings_.regularizers.rare_margin > 0
             ? ", which suits classes of few images; --freeze '' trains it all"
             : "");
}

void TrainingRun::check_init() const {
  if (saved_ || settings_.model.init.empty()) return;
  DryRunStep step(settings_, network_, options_, options_.batch);
  InitFile init(settings_, network_);
  init.preprocessing(make_preprocessing(settings_, data_), network_);
  const MonitorScope silence({});
  init.load(step.trainer, data_.classes);
}

KernelPlan TrainingRun::choose_kernels() {
  const bool finished = saved_ && folder_.summary_after(settings_.optimizer.steps);
  if (!tunes(settings_.device, device_) || !world_.any(world_.leads() && !finished)) return {};
  plan_ = plan_run(device_, settings_, network_, options_,
                   request_.plan ? *request_.plan : KernelPlan{}, world_);
  return *plan_;
}

// Of the training images, unless all of them are scored. Scoring all of a streamed set could take
// longer than the training did.
static std::optional<Images> part_to_score(const Data& data, bool starts_frozen) {
  constexpr int most = 2000;
  const bool too_many = data.train.streamed() && !starts_frozen && data.train.count() > most;
  if (too_many) return random_subset(data.train_without_guesses(), most);
  return data.guessed.empty() ? std::nullopt : std::optional(data.train_without_guesses());
}

// Everything that can be refused is refused before the folder is touched.
Json TrainingRun::train() {
  std::optional<InitFile> init;
  if (!saved_ && !settings_.model.init.empty()) init.emplace(settings_, network_);
  RunRecord record = saved_ ? *saved_ : new_record(init);
  const KernelPlan plan = choose_kernels();
  const double library_seconds = seconds_in_libraries(
      device_,
      DryRunStep(settings_, network_, options_, world_.share(options_.batch).count).operations,
      plan);
  Model model(device_, network_);
  freeze(model, settings_);
  const int threads = settings_.device.threads;

  // The last layer is loaded by its classes' names, and only if they are the same.
  const auto is_given = [&](const Parameter& parameter) {
    return init && init->file().tensors.contains(parameter.name) &&
           !parameter.name.starts_with(network_.layers().back().name + ".");
  };
  if (!saved_) model.initialize(options_.seed, is_given);
  if (settings_.data.spread && init) {
    initialize_from(model, init->file());
    record.guesses = guess_labels(model, record.preprocessing, data_, settings_);
    model.initialize(options_.seed, is_given);
  }
  const FrozenFeatures frozen(model, node_to_keep(model, settings_), record.preprocessing,
                              {.threads = threads});
  const auto place = [&](const Images& images) -> std::optional<ImageSet> {
    if (images.count() == 0) return std::nullopt;
    ImageSet set = on_device(device_, images, record.preprocessing, threads);
    frozen.cache_in(set, images);
    return set;
  };
  const auto train = place(data_.train), validation = place(data_.validation),
             test = place(data_.test),
             others = settings_.data.spread ? place(with_guesses(data_, record.guesses))
                                            : place(data_.unlabeled);
  if (!train) throw Error("no training images are left");
  const ImageSet& drawn = settings_.data.spread && others ? *others : *train;
  Trainer trainer(model, drawn, options_, others && !settings_.data.spread ? &*others : nullptr,
                  world_);
  if (saved_) resume(trainer);
  const bool from_centers = init && starts_at_centers(trainer, init->load(trainer, data_.classes));
  init.reset();

  world_.any(false);  // no process may still be reading the folder when the leader writes it
  if (world_.leads()) claim_folder(trainer, record);
  const std::optional<Json> finished = saved_ && trainer.steps_done() == settings_.optimizer.steps
                                           ? folder_.summary_after(settings_.optimizer.steps)
                                           : std::nullopt;
  if (world_.any(finished.has_value())) return finished.value_or(Json{});

  if (trainer.starts_frozen())
    drawn.fetch_frozen();  // now, or it would count as the first step's time
  if (from_centers)
    start_at_centers(model, extract_features(model, drawn, feature_node(network_)), drawn.labels());
  const Index evaluate_every = settings_.output.evaluate_every < 0
                                   ? steps_per_epoch(settings_, data_)
                                   : settings_.output.evaluate_every;
  Json summary = describe_run(
      run_steps(trainer, {settings_, record, evaluate_every,
                          validation ? &*validation
                          : test     ? &*test
                                     : nullptr,
                          validation.has_value(), settings_.data.spread || !data_.guessed.empty()}),
      library_seconds);
  if (data_.train.streamed()) summary["seconds_waiting_for_images"] = drawn.seconds_waited();

  std::unique_ptr<Model> through_centers;
  if (settings_.model.through_centers) {
    through_centers = train_through_centers(
        model, settings_.data.spread ? with_guesses(data_, record.guesses) : data_.train,
        record.preprocessing, options_);
    summary["concepts"] = through_centers->parameters().back().shape().n;
    summary["plain"] = scores(model, {{"validation", &validation}, {"test", &test}});
  }
  const Model& result = through_centers ? *through_centers : model;
  const std::optional<Images> part = part_to_score(data_, trainer.starts_frozen());
  const auto some = part ? place(*part) : std::nullopt;
  summary.update(scores(
      result, {{"train", part ? &some : &train}, {"validation", &validation}, {"test", &test}}));
  summary.update(
      {{"test_left_out", data_.test_left_out}, {"validation_left_out", data_.validation_left_out}});
  if (test && !data_.is_of_folders())
    summary.update(scores_without_copies(summary, result, place(data_.test_copies)));
  if (part) summary.update({{"train_count", train->count()}, {"train_scored_on", part->count()}});
  if (!world_.leads()) return summary;

  if (through_centers) add_concepts(*through_centers, folder_.checkpoint());
  if (settings_.data.spread) {
    summary.update(guesses_in_numbers(record.guesses));
    std::filesystem::remove(folder_.predictions());
  }
  if (exists(folder_.best())) summary["best"] = best_score(folder_);
  std::filesystem::remove(folder_.nmi());
  std::filesystem::remove(folder_.report());
  write_atomically(folder_.summary(), to_text(summary, 2) + '\n');
  return summary;
}

Json TrainingRun::scores(const Model& model, std::initializer_list<Split> splits) const {
  Json all = Json::object();
  for (const auto& [name, images] : splits) {
    if (!*images) continue;
    all[name + "_count"] = (*images)->count();
    all.update(score_of(name, model, **images, options_.batch, world_, name == "test"));
  }
  if (all.contains("test_balanced_accuracy"))
    all["balanced_accuracy"] = all.value("test_balanced_accuracy", 0.0);
  return all;
}

// The copies are few, so they are scored again and taken off.
Json TrainingRun::scores_without_copies(const Json& scores, const Model& model,
                                        const std::optional<ImageSet>& copies) const {
  const std::string key = scores.contains("test_error") ? "test_error" : "test_accuracy";
  const int all = data_.test.count(), copied = data_.test_copies.count();
  Json without = {{"test_copies", copied}};
  const double of_copies =
      copies ? score_of("test", model, *copies, options_.batch, world_).value(key, 0.0) : 0;
  if (copied < all)
    without[key + "_without_copies"] =
        (scores.value(key, 0.0) * all - of_copies * copied) / (all - copied);
  return without;
}

bool TrainingRun::starts_at_centers(const Trainer& trainer, const InitReport& init) const {
  return settings_.model.from_centers && settings_.optimizer.steps > 0 && trainer.starts_frozen() &&
         is_linear_probe(trainer.model()) &&
         network_.layers()[network_.feature_layer()].output.size() <= widest_whitened &&
         std::ranges::count(init.loaded, network_.layers().back().name + ".weight") == 0;
}

void TrainingRun::calibrate() {
  if (network_.task() != Task::classify) return;
  device_.trim();
  for (const bool best : {false, true}) {
    const bool has_learnt = settings_.optimizer.steps > 0 || settings_.model.through_centers;
    if (!has_learnt || (best && (!exists(folder_.best()) || settings_.model.through_centers)))
      continue;
    try {
      const SavedRun run(folder_, device_, best);
      if (!run.calibration())
        run.store(fit_calibration(
            run, settings_.data.spread ? with_guesses(data_, run.record().guesses) : data_.train,
            data_.validation));
    } catch (const Stopped&) {
      throw;
    } catch (const std::exception& error) {
      note("warning: {} has no class centres ({}); `parsimony-inspect calibrate` tries again",
           folder_.path.string(), error.what());
    }
  }
  if (settings_.data.spread && !exists(folder_.predictions()))
    write_atomically(folder_.predictions(), predictions_of(SavedRun(folder_, device_), data_));
}

void TrainingRun::report() {
  if (!settings_.output.report || exists(folder_.report())) return;
  note("writing the report");
  try {
    device_.trim();
    write_atomically(folder_.report(), report_html(SavedRun(folder_, device_), data_));
  } catch (const Stopped&) {
    throw;
  } catch (const std::exception& error) {
    note("warning: the report of {} failed ({}); `parsimony-inspect report` tries again",
         folder_.path.string(), error.what());
  }
}

RunRecord TrainingRun::new_record(std::optional<InitFile>& init) const {
  const Preprocessing usual = make_preprocessing(settings_, data_);
  RunRecord record = init
                         ? RunRecord::of(data_, init->preprocessing(usual, network_), &init->file())
                         : RunRecord::of(data_, usual, nullptr);
  record.learnt = inherited_;
  record.identify(data_, settings_);
  if (init) record.init_digest = init->digest();
  return record;
}

void TrainingRun::resume(Trainer& trainer) const {
  restore_checkpoint(trainer, without_concepts(read_safetensors(folder_.checkpoint())));
  if (trainer.steps_done() > settings_.optimizer.steps)
    throw Error("cannot resume {}: it is at step {}, past --steps {}", folder_.path.string(),
                trainer.steps_done(), settings_.optimizer.steps);
  if (!request_.in_sweep) note("resuming at step {}", trainer.steps_done());
}

void TrainingRun::claim_folder(const Trainer& trainer, const RunRecord& record) {
  lock_.emplace(folder_);
  // Another process may have come and gone while the data was loading.
  check_folder(folder_, settings_, request_.resume);
  if (exists(folder_.checkpoint()) &&
      read_safetensors(folder_.checkpoint()).text("step") != std::to_string(trainer.steps_done()))
    throw Error("{} was changed by another process just now; run this command again",
                folder_.path.string());
  write_atomically(folder_.config(), to_toml(settings_));
  record.learnt.write_sketches(folder_.learnt());
  if (plan_) write_atomically(folder_.plan(), plan_to_json(*plan_));
}

Json TrainingRun::describe_run(const LoopTimes& times, double library_seconds) const {
  const double in_libraries =
      library_seconds > 0 ? 1e3 * library_seconds / times.median_step_ms : 0;
  Json summary = {{"model", network_.name()},
                  {"method", method_name(settings_)},
                  {"dataset", data_.format},
                  {"seed", settings_.seed},
                  {"steps", settings_.optimizer.steps},
                  {"device", device_.backend().kind()},
                  {"hardware", device_.backend().description()},
                  {"precision", find_flag("precision")->get(settings_)},
                  {"processes", world_.size()},
                  {"step_ms", times.median_step_ms},
                  {"own_kernels_percent", 100 * (1 - std::min(in_libraries, 1.0))},
                  {"seconds", times.seconds}};
  if (data_.name() != data_.format) summary["dataset_name"] = data_.name();
  if (data_.unlabeled.count() > 0 && !settings_.data.spread)
    summary["unlabeled_count"] = data_.unlabeled.count();
  return summary;
}

}  // namespace parsimony
