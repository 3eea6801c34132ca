#pragma once

#include "datasets/files/npy.h"
