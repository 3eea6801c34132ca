#pragma once

#include "engine/clustering/kmeans.h"
