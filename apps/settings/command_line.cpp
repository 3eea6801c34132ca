#include "apps/settings/command_line.h"

#include <csignal>

namespace parsimony {

void describe(CLI::App& app, const std::string& examples) {
  app.set_version_flag("--version", app.get_name() + " " PARSIMONY_VERSION);
  app.footer("Examples:\n" + examples);
}

void add_flag(CLI::App& app, const Setting& setting, Assignments& given) {
  const auto record = [&given, name = setting.name](const std::string& value) {
    given.push_back({name, value, ""});
  };
  if (setting.is_switch()) {
    const auto record_switch = [record](std::int64_t count) {
      record(count > 0 ? "true" : "false");
    };
    app.add_flag_function(fmt::format("--{0},!--no-{0}", setting.name), record_switch, setting.help)
        ->group(setting.group)
        ->take_last();
  } else if (setting.name == "cluster" || setting.name == "lambda") {
    // Given again, a layer's value joins the others, and a plain one replaces them.
    const auto record_all = [record](const std::vector<std::string>& values) {
      std::string joined;
      for (const std::string& value : values) {
        if (joined.empty() || value.find('=') == std::string::npos)
          joined = value;
        else
          joined.append(",").append(value);
      }
      record(joined);
    };
    app.add_option_function<std::vector<std::string>>("--" + setting.name, record_all, setting.help)
        ->type_name(setting.placeholder())
        ->group(setting.group)
        ->allow_extra_args(false);
  } else {
    app.add_option_function<std::string>("--" + setting.name, record, setting.help)
        ->type_name(setting.placeholder())
        ->group(setting.group)
        ->take_last();
  }
}

void add_device_flags(CLI::App& app, Assignments& given) {
  for (const char* name : {"device", "precision", "threads"})
    add_flag(app, *find_setting(name), given);
}

int run_command(CLI::App& app, int argc, char** argv, const std::function<void()>& command) {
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
  } catch (const std::bad_alloc&) {
    return fail(1, "out of memory; try a smaller --batch, --clusters or --image-size");
  } catch (const std::exception& error) {
    return fail(1, error.what());
  }
}

}  // namespace parsimony
