#include "workflows/runs/metrics_log.h"

#include <unistd.h>

#include <cstring>

#include "engine/files/atomic_file.h"
#include "workflows/runs/tensorboard.h"

namespace parsimony {

MetricsLog::MetricsLog(const RunFolder& folder, std::int64_t step)
    : path_(folder.metrics()), events_path_(folder.events()) {
  std::string kept, events = first_event();
  for (const Json& line : folder.read_metrics()) {
    if (line["step"] > step) continue;
    kept += to_text(line) + '\n';
    events += event_of(line);
  }
  exists(path_) && read_bytes(path_).starts_with(kept) ? resize_file(path_, kept.size())
                                                       : write_atomically(path_, kept);
  const std::size_t whole =
      exists(events_path_) ? size_of_whole_events(read_bytes(events_path_)) : 0;
  whole > 0 ? resize_file(events_path_, whole) : write_atomically(events_path_, events);
  descriptor_ = open_for_writing(path_);
  events_descriptor_ = open_for_writing(events_path_);
  if (whole > 0) write_all(events_descriptor_, restart_events(step + 1), events_path_);
}

MetricsLog::~MetricsLog() {
  close(descriptor_);
  close(events_descriptor_);
}

void MetricsLog::append(const Json& line) {
  write_all(descriptor_, to_text(line) + '\n', path_);
  write_all(events_descriptor_, event_of(line), events_path_);
}

void MetricsLog::sync() const {
  if (fsync(descriptor_) != 0)
    throw Error("cannot write {}: {}", path_.string(), std::strerror(errno));
}

}  // namespace parsimony
