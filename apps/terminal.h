// Where a job's notes and progress go: a bar on a terminal, and a line now and then in a log.
#pragma once

#include "engine/monitor.h"

namespace parsimony {

// It writes to stderr. During a stage that can be resumed, SIGINT and SIGTERM stop the job, which
// saves its work. At other times they end the program at once.
const Monitor& terminal();

}  // namespace parsimony
