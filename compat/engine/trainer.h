#pragma once

#include "engine/training/trainer.h"
