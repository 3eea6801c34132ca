// What the subcommands share.
#pragma once

#include "apps/inspect/commands.h"
#include "apps/runs/saved_run.h"

namespace parsimony {

inline constexpr int default_clusters = 100;

struct OpenRun {
  Settings settings;
  Device device;
  SavedRun run;

  explicit OpenRun(const InspectArguments& arguments)
      : settings(with_assignments({}, arguments.settings)),
        device(open_device(settings)),
        run({arguments.run}, device, arguments.best) {}

  std::uint64_t seed() const { return settings.seed; }
};

inline void print_result(const InspectArguments& arguments, const Json& json,
                         const std::string& text) {
  fmt::print("{}\n", arguments.json ? to_text(json) : text);
}

// Its file, or "#12" for an image of an array.
inline std::string path_of(const Images& images, int i) {
  return images.files.empty() ? fmt::format("#{}", i) : images.files[i].path.string();
}

}  // namespace parsimony
