#pragma once

#include "engine/network/graph.h"
