#pragma once

#include "engine/network/model.h"
