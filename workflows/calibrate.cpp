#include "workflows/calibrate.h"

#include "workflows/training/fit_calibration.h"

namespace parsimony {

Calibration calibrate(const CalibrateOptions& options, const Monitor& monitor) {
  const OpenRun open(options.run, monitor);
  const SavedRun& run = open.run;
  if (run.network().task() != Task::classify)
    throw Error("{} is an autoencoder, which has no classes", options.run.folder);
  if (run.calibration()) return *run.calibration();
  run.folder().refuse_foreign_files();
  const Data data = run.selected_data(options.moved, true);
  Calibration fitted = fit_calibration(run, data.train, data.validation);
  run.store(fitted);
  return fitted;
}

}  // namespace parsimony
