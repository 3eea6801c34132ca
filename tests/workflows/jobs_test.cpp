// The jobs as a program calls them. tests/cli has what they compute.
#include "datasets/image_files.h"
#include "engine/files/atomic_file.h"
#include "tests/scratch_folder.h"
#include "tests/support.h"
#include "workflows/group.h"
#include "workflows/predict.h"
#include "workflows/sweep.h"

namespace parsimony {

static Settings small_run(const std::filesystem::path& folder) {
  Settings settings = resolve_settings({.preset = "demo"}).settings;
  settings.data.image_size = 4;
  settings.optimizer.steps = 6;
  settings.output = {.folder = folder, .report = false};
  return settings;
}

static Monitor stopping_at(const std::string& stage, Index done) {
  return {[=](const Progress& now) { return now.stage != stage || now.done < done; }};
}

TEST_CASE("a job that its callback stops is saved, and goes on to the same bits") {
  const ScratchFolder scratch;
  const Settings whole = small_run(scratch.path / "whole"),
                 stopped = small_run(scratch.path / "stopped");
  const TrainResult result = train({whole});
  CHECK_THROWS_AS(train({stopped}, stopping_at("training", 2)), Stopped);
  std::string notes;
  train({stopped, true}, {.note = [&](const std::string& line) { notes += line; }});
  CHECK(notes.find("resuming at step 2") != std::string::npos);
  CHECK((read_bytes(scratch.path / "whole/checkpoint.safetensors") ==
         read_bytes(scratch.path / "stopped/checkpoint.safetensors")));
  CHECK(evaluate_run({{stopped.output.folder}}).score.accuracy == result.test.accuracy);
  CHECK_THROWS_AS(evaluate_run({{stopped.output.folder}}, stopping_at("scoring", 1)), Stopped);
  CHECK_THROWS_AS(sweep({{small_run(scratch.path / "swept")}}, stopping_at("sweep", 1)), Stopped);
}

TEST_CASE("files that swap names while their features are computed leave the cache right") {
  const ScratchFolder scratch;
  train({small_run(scratch.path / "run")});
  const Images images = embedded_dataset().test;
  const auto write_images = [&](int first) {
    create_directories(scratch.path / "images");
    for (int i = 0, other = first; i < 96; ++i, other = (other + 1) % 96)
      write_atomically(scratch.path / fmt::format("images/{:02}.png", i),
                       encode_png(images.select({&other, 1})));
  };
  const auto distances = [&](const char* cache, const Monitor& monitor) {
    setenv("XDG_CACHE_HOME", (scratch.path / cache).c_str(), 1);
    return group({scratch.path / "images", {scratch.path / "run"}}, monitor).distances;
  };
  write_images(0);
  const auto swap_midway = [&](const Progress& now) {
    if (now.stage == "features" && now.done == 32) write_images(48);
    return true;
  };
  // A file that is hashed as it is decoded counts as what it holds then.
  CHECK(distances("cache", {swap_midway}).size() == 96);
  CHECK(distances("cache", {}) == distances("empty", {}));
  unsetenv("XDG_CACHE_HOME");
}

TEST_CASE("what a callback throws comes out of the job") {
  const ScratchFolder scratch;
  CHECK_ERROR(
      train({small_run(scratch.path)}, {[](const Progress&) -> bool { throw Error("mine"); }}),
      "mine");
}

TEST_CASE("typed settings are checked as flags are") {
  Settings settings = small_run("never-made");
  settings.clustering.alpha = 2;
  CHECK_ERROR(train({settings}), "--alpha: 2 is not from 0 to 1");
  CHECK(!std::filesystem::exists("never-made"));
}

static Json recipe(const char* preset, const Assignments& flags) {
  Json settings = experiment_of(resolve_settings({.preset = preset, .flags = flags}).settings);
  settings.erase("freeze");
  return settings;
}

TEST_CASE("equal requests get equal recipes") {
  const Json frozen = recipe("photos", {{"freeze", "features"}});
  CHECK(frozen["lr"] == 0.2);
  for (const char* layer : {"avgpool", "layer4"})
    CHECK(recipe("photos", {{"freeze", layer}}) == frozen);
  CHECK(recipe("photos", {{"freeze", "layer3"}})["lr"] == 0.06);
  CHECK(recipe("photos", {{"freeze", "features"}, {"steps", "9"}})["epochs"] == 0);
  CHECK(recipe("dinov2-small", {{"freeze", "block10"}}) ==
        recipe("", {{"model", "dinov2-small"}, {"freeze", "block10"}}));
  for (const char* preset :
       {"", "demo", "resnet18", "resnet50", "cifar10-resnet20", "autoencoder"}) {
    CHECK(recipe(preset, {{"optimizer", "adamw"}})["lr"] == 0.001);
    CHECK(recipe(preset, {{"lr", "0.5"}, {"optimizer", "adamw"}})["lr"] == 0.5);
  }
}

TEST_CASE("a recipe freezes only what has weights to start from") {
  CHECK(resolve_settings({"vit-base", "photos"}).settings.model.name == "vit-base");
  CHECK(resolve_settings({.model = "vit-base", .flags = {{"pretrained", "false"}}})
            .settings.model.freeze.empty());
  CHECK(resolve_settings({.model = "vit-base", .flags = {{"init", "x"}}}).settings.model.freeze ==
        "features");
  Settings settings = small_run("never-made");
  settings.model.freeze = "conv2";
  CHECK_ERROR(train({settings}), "random weights");
}

}  // namespace parsimony
