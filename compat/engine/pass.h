#pragma once

#include "engine/network/pass.h"
