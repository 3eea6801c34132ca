#pragma once

#include "engine/kmeans/kmeans.h"
