#include "apps/command_line.h"

#include <fmt/ranges.h>

#include <csignal>

#include "models/registry.h"

namespace parsimony {

void describe(CLI::App& app, const std::string& examples) {
  app.set_version_flag("--version", app.get_name() + " " PARSIMONY_VERSION);
  app.footer("Examples:\n" + examples);
}

// Given again, a layer's value joins the others, and a plain one replaces them.
static std::string joined_by_layer(const std::vector<std::string>& values) {
  std::string joined;
  for (const std::string& value : values) {
    if (value.find('=') == std::string::npos) joined.clear();
    joined.append(joined.empty() ? "" : ",").append(value);
  }
  return joined;
}

CLI::Option* add_flag(CLI::App& app, const std::string& name, Assignments& given) {
  const Flag& flag = *find_flag(name);
  const auto record = [&given, name](const std::string& value) { given.push_back({name, value}); };
  if (flag.placeholder.empty()) {
    const auto record_switch = [record](std::int64_t count) {
      record(count > 0 ? "true" : "false");
    };
    return app.add_flag_function(fmt::format("--{0},!--no-{0}", name), record_switch, flag.help)
        ->group(flag.group)
        ->take_last();
  }
  const auto record_all = [record, name](const std::vector<std::string>& values) {
    record(name == "labels" ? fmt::format("{}", fmt::join(values, "\n")) : joined_by_layer(values));
  };
  CLI::Option* const option =
      name == "cluster" || name == "lambda" || name == "labels"
          ? app.add_option_function<std::vector<std::string>>("--" + name, record_all, flag.help)
                ->allow_extra_args(false)
          : app.add_option_function<std::string>("--" + name, record, flag.help)->take_last();
  return option->type_name(name == "model" ? model_names() : flag.placeholder)->group(flag.group);
}

void add_device_flags(CLI::App& app, Assignments& given) {
  for (const char* name : {"device", "precision", "threads"}) add_flag(app, name, given);
}

void add_backbone_flags(CLI::App& app, Assignments& given) {
  add_flag(app, "init", given)
      ->description("Weights, a hub name or a run; by default the model's are fetched once");
  add_flag(app, "model", given)
      ->description("The network; by default what --init is of, or else dinov2-small");
  for (const char* name : {"image-size", "fit", "bit-depth", "scaled-decoding"})
    add_flag(app, name, given);
}

BackboneOptions backbone_of(const Assignments& given) {
  const Settings settings = with_assignments({}, given);
  BackboneOptions backbone{settings.model.init};
  if (assigns(given, "model")) backbone.model = settings.model.name;
  if (assigns(given, "image-size")) backbone.image_size = settings.data.image_size;
  if (assigns(given, "bit-depth")) backbone.bit_depth = settings.data.bit_depth;
  if (assigns(given, "fit")) backbone.framing = settings.data.framing;
  if (assigns(given, "scaled-decoding")) backbone.scaled_decoding = settings.data.scaled_decoding;
  return backbone;
}

void add_sort_into(CLI::App& app, std::string& folder, const std::string& help) {
  app.add_option("--sort-into", folder, help)->type_name("DIR")->check([](const std::string& text) {
    return text.empty() ? "it is empty" : "";
  });
}

void add_names_init(CLI::App& app, std::string& folder) {
  app.add_option("--names-init", folder,
                 "SigLIP's weights and vocabulary; by default they are fetched once")
      ->type_name("FOLDER")
      ->group("Model");
}

std::string model_names(std::optional<Task> task) {
  std::string names;
  for (const ModelSpec& model : registered_models()) {
    if (!task || model.task == task) names += (names.empty() ? "" : "|") + model.name;
  }
  return names;
}

int run_command(CLI::App& app, int argc, char** argv, const std::function<void()>& command) {
  const MonitorScope scope(terminal());
  const auto fail = [&](int status, std::string_view message) {
    note("{}: {}", app.get_name(), message);
    return status;
  };
  std::signal(SIGXFSZ, SIG_IGN);  // a file-size limit then fails the write, like a full disk
  try {
    app.parse(argc, argv);
    command();
    return std::fflush(stdout) == 0 ? 0 : fail(1, "cannot write the results to stdout");
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return fail(2, fmt::format("{} (see --help)", error.what()));
  } catch (const UsageError& error) {
    return fail(2, error.what());
  } catch (const Stopped& stop) {
    return fail(1, std::string(stop.what()).insert(std::strlen("stopped"), " by a signal"));
  } catch (const std::bad_alloc&) {
    return fail(1, "out of memory; try a smaller --batch, --clusters or --image-size");
  } catch (const std::exception& error) {
    return fail(1, error.what());
  }
}

}  // namespace parsimony
