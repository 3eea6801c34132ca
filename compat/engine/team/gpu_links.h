#pragma once

#include "engine/distributed/gpu_links.h"
