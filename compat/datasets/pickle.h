#pragma once

#include "datasets/files/pickle.h"
