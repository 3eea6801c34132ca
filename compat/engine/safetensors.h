#pragma once

#include "engine/files/safetensors.h"
