#pragma once

#include "engine/training/image_set.h"
