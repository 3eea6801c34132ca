#pragma once

#include "engine/network/network.h"
