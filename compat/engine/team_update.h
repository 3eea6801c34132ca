#pragma once

#include "engine/distributed/center_exchange.h"
