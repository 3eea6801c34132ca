// What the jobs that look at a finished run share.
#pragma once

#include "workflows/runs/saved_run.h"

namespace parsimony {

struct RunOptions {
  std::string folder;
  bool best = false;  // the checkpoint that did best on validation images, and not the last
  DeviceSettings device = {};
};

enum class Split { train, validation, test };
inline std::string split_name(Split split) {
  return std::array{"train", "validation", "test"}[static_cast<int>(split)];
}

// By default, the run's own images. Each job says whether these may be others, or only where the
// run's have moved.
struct ImageSource {
  std::string data = {};
  Tables labels = {};
  std::string encoding = {};
  std::optional<Split> split = std::nullopt;
  bool skip_bad_images = false;

  SavedRun::Moved moved() const { return {data, labels, encoding}; }
};

struct OpenRun {
  MonitorScope scope;
  Device device;
  SavedRun run;
  int threads;

  OpenRun(const RunOptions& options, const Monitor& monitor)
      : scope(monitor),
        device(open_device(options.device)),
        run({options.folder}, device, options.best, options.device.precision),
        threads(options.device.threads) {}
  ReadOptions reading() const { return run.read_options(threads); }
};

// Its file, or "#12" for an image of an array.
inline std::string path_of(const Images& images, int i) {
  return images.files.empty() ? fmt::format("#{}", i) : images.files[i].path.string();
}

}  // namespace parsimony
