#include "apps/command_line.h"
#include "workflows/cluster_rows.h"

namespace parsimony {

// "512M", "1.5G", "2 GiB", "800MB", or a number of bytes.
static std::size_t parse_size(const std::string& text) {
  char* rest = nullptr;
  const double number = std::strtod(text.c_str(), &rest);
  const std::string unit = CLI::detail::to_lower(CLI::detail::trim_copy(rest));
  double bytes = unit.empty() && number >= 1e6 ? number : 0;
  for (int power = 1; const std::string prefix : {"k", "m", "g", "t"}) {
    if (unit == prefix || unit == prefix + "ib") bytes = number * std::pow(1024, power);
    if (unit == prefix + "b") bytes = number * std::pow(1000, power);
    ++power;
  }
  if (bytes >= 1 && bytes < 1e18) return static_cast<std::size_t>(bytes);
  throw UsageError("--memory takes a size such as 512M or 1.5G, not {}", text);
}

// CLI11 would read 010 as 8.
static std::string without_leading_zeros(std::string number) {
  while (number.size() > 1 && number[0] == '0') number.erase(0, 1);
  return number;
}

}  // namespace parsimony

int main(int argc, char** argv) {
  using namespace parsimony;
  CLI::App app("Runs k-means on the rows of a .npy file. Each label is exactly the nearest centre.",
               "parsimony-kmeans");
  describe(app, R"(  parsimony-kmeans rows.npy -k 1000 --out clusters
  parsimony-kmeans new.npy -k 1000 --init clusters/centers.npy --iterations 0 --out labelled)");
  ClusterRowsOptions a{};
  Assignments flags;
  app.add_option("rows", a.rows, "A matrix that numpy.save wrote")
      ->type_name("ROWS.npy")
      ->required();
  app.add_option("-k,--clusters", a.k, "How many centres")
      ->type_name("K")
      ->transform(without_leading_zeros)
      ->required();
  app.add_option("--out", a.out, "The folder for centers.npy, labels.npy and summary.json")
      ->type_name("DIR")
      ->required();
  app.add_option("--iterations", a.iterations, "Updates of the centres; fewer if no label changes")
      ->type_name("N")
      ->transform(without_leading_zeros)
      ->capture_default_str();
  app.add_option("--init", a.init, "The first centres; by default Ward's method finds them")
      ->type_name("CENTERS.npy");
  app.add_option_function<std::string>(
         "--memory", [&](const std::string& size) { a.memory = parse_size(size); },
         "The most that a process holds, such as 512M; by default what the machine has")
      ->type_name("SIZE");
  add_flag(app, "seed", flags)->description("Decides the first centres")->group("Options");
  for (const char* name : {"device", "threads", "disable"}) add_flag(app, name, flags);

  std::unique_ptr<Communicator> world;
  const int status = run_command(app, argc, argv, [&] {
    const Settings given = with_assignments({}, flags);
    a.seed = given.seed;
    a.device = given.device;
    world = join_processes();
    const ClusteredFile done = cluster_rows(a, terminal(), *world);
    if (!world->leads()) return;
    fmt::print("inertia {:.8g} after {}, in {:.3g} s\n", done.inertia,
               counted(done.iterations, "iteration"), done.seconds);
    if (done.empty_clusters > 0)
      fmt::print("{} without rows\n", counted(done.empty_clusters, "centre"));
  });
  if (status != 0 && world) world->abort(status);  // the others may be waiting for this process
  return status;
}
