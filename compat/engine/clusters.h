#pragma once

#include "engine/clustering/clusters.h"
