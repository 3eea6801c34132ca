#pragma once

#include "engine/distributed/communicator.h"
