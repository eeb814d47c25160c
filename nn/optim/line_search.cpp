#include "nn/optim/line_search.hpp"

#include <algorithm>
#include <cmath>

namespace weft::optim {
namespace {

constexpr double kEnoughDecrease = 1e-4;
constexpr double kEnoughFlattening = 0.9;
constexpr int kMostProbes = 26;
constexpr double kResolution = 1e-9;  // Points whose elements are all nearer than this are not told apart.

// Where the cubic through two points' losses and slopes is least, within the bounds. Failing that, their middle.
double cubic_minimum(const LinePoint& a, const LinePoint& b, double low, double high) {
  const double bend = a.slope + b.slope - (3 * (a.loss - b.loss) / (a.distance - b.distance));
  const double root = std::copysign(std::sqrt((bend * bend) - (a.slope * b.slope)), b.distance - a.distance);
  const double least =
      b.distance - ((b.distance - a.distance) * (b.slope + root - bend) / (b.slope - a.slope + (2 * root)));
  return std::isfinite(least) ? std::clamp(least, low, high) : (low + high) / 2;
}

class LineSearch {
 public:
  LineSearch(const LinePoint& origin, const std::function<LinePoint(double distance)>& probe)
      : origin_(origin), probe_(probe) {}

  // The bracketing phase: grows the step until a point meets both conditions, or two points bracket one that does.
  LinePoint run(double distance, double resolution) {
    LinePoint previous = origin_;
    while (true) {
      LinePoint point = probe(distance);
      if (probes_ == kMostProbes) return point.loss < origin_.loss ? point : origin_;
      const bool has_risen = !has_fallen(point) || (probes_ > 2 && point.loss >= previous.loss);
      if (!has_risen && is_flat(point)) return point;
      if (has_risen || point.slope >= 0)
        return point.loss < previous.loss ? zoom(point, previous, resolution) : zoom(previous, point, resolution);
      distance = cubic_minimum(previous, point, distance + (0.01 * (distance - previous.distance)), 10 * distance);
      previous = std::move(point);
    }
  }

 private:
  LinePoint probe(double distance) {
    ++probes_;
    return probe_(distance);
  }
  bool has_fallen(const LinePoint& point) const {
    return point.loss <= origin_.loss + (kEnoughDecrease * point.distance * origin_.slope);
  }
  bool is_flat(const LinePoint& point) const { return std::abs(point.slope) <= -kEnoughFlattening * origin_.slope; }

  // Narrows the interval from `best`, its lower end, to `bound`.
  LinePoint zoom(LinePoint best, LinePoint bound, double resolution) {
    bool was_near_an_end = false;
    while (probes_ < kMostProbes) {
      const auto [low, high] = std::minmax({best.distance, bound.distance});
      const double margin = 0.1 * (high - low);
      double distance = cubic_minimum(best, bound, low, high);
      // A probe at an end would not narrow the interval, and nor would many near one.
      const double kept_inside = std::clamp(distance, low + margin, high - margin);
      if (was_near_an_end || distance == low || distance == high) distance = kept_inside;
      was_near_an_end = distance != kept_inside;

      LinePoint point = probe(distance);
      if (!has_fallen(point) || point.loss >= best.loss) {
        bound = std::move(point);
        if (bound.loss < best.loss) std::swap(best, bound);
      } else if (is_flat(point)) {
        return point;
      } else {
        if (point.slope * (bound.distance - best.distance) >= 0) bound = std::move(best);
        best = std::move(point);
      }
      if (std::abs(best.distance - bound.distance) < resolution) break;
    }
    return best;
  }

  const LinePoint& origin_;
  const std::function<LinePoint(double distance)>& probe_;
  int probes_ = 0;
};

}  // namespace

LinePoint search_line(const LinePoint& origin, double first_distance, double direction_norm,
                      const std::function<LinePoint(double distance)>& probe) {
  return LineSearch(origin, probe).run(first_distance, kResolution / direction_norm);
}

}  // namespace weft::optim
