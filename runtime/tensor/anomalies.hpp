// AnomalyMode's check of a backward pass.
#pragma once

#include "autograd/backward.hpp"

namespace weft::runtime {

// If the mode is on, makes the pass throw before it hands out a gradient that has a NaN.
void watch_for_anomalies(ad::BackwardOptions& options);

}  // namespace weft::runtime
