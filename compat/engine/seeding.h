#pragma once

#include "engine/kmeans/seeding.h"
