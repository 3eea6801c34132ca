#pragma once

#include "engine/files/checkpoint.h"
