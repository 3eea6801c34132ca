#pragma once

#include "datasets/files/text_table.h"
