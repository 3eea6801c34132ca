#pragma once

#include "datasets/files/input.h"
