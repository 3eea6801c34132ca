#pragma once

#include "engine/training/evaluate.h"
