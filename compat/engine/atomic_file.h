#pragma once

#include "engine/files/atomic_file.h"
