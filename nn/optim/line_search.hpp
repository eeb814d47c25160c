// A line search for the strong Wolfe conditions: algorithms 3.5 and 3.6 of Nocedal and Wright's Numerical Optimization.
// Its constants and safeguards are PyTorch's, so that it probes the same points.
#pragma once

#include <functional>

#include "weft/tensor.hpp"

namespace weft::optim {

struct LinePoint {
  double distance = 0;
  double loss = 0;
  double slope = 0;  // Of the loss, along the line.
  Tensor gradient{};
};

// Returns a point that meets the strong Wolfe conditions, or else the lowest one probed. The slope at `origin` must be
// negative. `direction_norm` is the largest magnitude in the search direction.
LinePoint search_line(const LinePoint& origin, double first_distance, double direction_norm,
                      const std::function<LinePoint(double distance)>& probe);

}  // namespace weft::optim
