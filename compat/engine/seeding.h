#pragma once

#include "engine/clustering/seeding.h"
