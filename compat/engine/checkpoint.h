#pragma once

#include "engine/training/checkpoint.h"
