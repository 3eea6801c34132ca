#include "workflows/report.h"

#include "workflows/inspect/output.h"
#include "workflows/reports/comparison_page.h"
#include "workflows/reports/run_report.h"

namespace parsimony {

std::string write_report(const ReportOptions& options, const Monitor& monitor) {
  const RunFolder folder{options.run.folder};
  folder.settings();  // which throws if it is no run
  if (options.out.empty()) folder.refuse_foreign_files();
  std::string path = options.out.empty() ? folder.report().string() : options.out;
  AtomicFile file = open_output({options.run.folder, options.moved}, path, "html|htm");
  if (exists(folder.checkpoint())) {
    const OpenRun open(options.run, monitor);
    file.write(report_html(open.run, open.run.selected_data(options.moved, true)));
  } else {
    file.write(early_report_html(folder));
  }
  file.commit();
  return path;
}

Comparison compare(const CompareOptions& options, const Monitor& monitor) {
  const MonitorScope scope(monitor);
  const std::vector<std::string> folders = run_folders(options.runs);
  if (options.out.empty()) return compare_runs(folders);
  check_output({}, options.out, "html|htm");
  write_atomically(options.out, comparison_html(folders));
  const MonitorScope silence({});  // the page has made the same notes
  return compare_runs(folders);
}

}  // namespace parsimony
