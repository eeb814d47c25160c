#include "trace/range.hpp"

#include <algorithm>
#include <numeric>

namespace weft::trace {

std::vector<Layer> disjoint_layers(std::span<const Range> ranges, ShapeRef shape) {
  std::vector<int> order(ranges.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](int i) { return std::pair(size_hint(ranges[i].start), size_hint(ranges[i].length)); });

  std::vector<Layer> layers;
  std::vector<Size> ends;
  const auto pad = [&](size_t layer, const Size& position) {
    if (position != ends[layer]) layers[layer].segments.push_back({.length = position - ends[layer]});
  };
  for (const int i : order) {
    const Range& range = ranges[i];
    size_t layer = 0;
    while (layer < layers.size() && (layers[layer].dim != range.dim || !is_at_most(ends[layer], range.start))) ++layer;
    if (layer == layers.size()) {
      layers.push_back({.dim = range.dim, .segments = {}});
      ends.emplace_back();
    }
    pad(layer, range.start);
    layers[layer].segments.push_back({.range = i, .length = range.length});
    ends[layer] = range.start + range.length;
  }
  for (size_t layer = 0; layer < layers.size(); ++layer) pad(layer, shape[layers[layer].dim]);
  return layers;
}

}  // namespace weft::trace
