#pragma once
#include "weft/core.hpp"
