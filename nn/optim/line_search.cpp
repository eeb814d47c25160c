#include "nn/optim/line_search.hpp"

#include <algorithm>
#include <cmath>

namespace weft::optim {
namespace {

constexpr double kEnoughDecrease = 1e-4;
constexpr double kEnoughFlattening = 0.9;
constexpr int kMostProbes = 25;

// Where the cubic through two points' losses and slopes is least, within the bounds. Failing that, their middle.
double cubic_minimum(const LinePoint& a, const LinePoint& b, double low, double high) {
  const double bend = a.slope + b.slope - (3 * (a.loss - b.loss) / (a.distance - b.distance));
  const double root = std::copysign(std::sqrt((bend * bend) - (a.slope * b.slope)), b.distance - a.distance);
  const double least =
      b.distance - ((b.distance - a.distance) * (b.slope + root - bend) / (b.slope - a.slope + (2 * root)));
  return std::isfinite(least) ? std::clamp(least, low, high) : (low + high) / 2;
}

}  // namespace

LinePoint search_line(const LinePoint& origin, double first_distance, double resolution,
                      const std::function<LinePoint(double distance)>& probe) {
  // `best` is the lowest point that has fallen enough. Once there is a `bound`, an answer lies between the two.
  LinePoint best = origin;
  optional<LinePoint> bound;
  double distance = first_distance;
  for (int probes = 0; probes < kMostProbes; ++probes) {
    const LinePoint point = probe(distance);
    const LinePoint previous = best;
    const bool has_fallen = point.loss <= origin.loss + (kEnoughDecrease * distance * origin.slope);
    if (has_fallen && (point.loss < best.loss || probes == 0)) {
      best = point;
      if (std::abs(point.slope) <= -kEnoughFlattening * origin.slope) break;
      const double onward = bound ? bound->distance - previous.distance : 1;
      if (point.slope * onward >= 0) bound = previous;
    } else {
      bound = point;
    }

    if (!bound) {
      distance = cubic_minimum(previous, best, distance + (0.01 * (distance - previous.distance)), 10 * distance);
      continue;
    }
    const double low = std::min(best.distance, bound->distance);
    const double width = std::abs(best.distance - bound->distance);
    if (width < resolution) break;
    // A probe at either end would not narrow the interval.
    distance = cubic_minimum(best, *bound, low + (0.1 * width), low + (0.9 * width));
  }
  return best;
}

}  // namespace weft::optim
