#pragma once

#include "kernels/cuda/product/tile_layout.h"
