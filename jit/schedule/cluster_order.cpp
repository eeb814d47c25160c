#include "jit/schedule/cluster_order.hpp"

#include <algorithm>
#include <ranges>

#include "jit/schedule/terms.hpp"

namespace weft::jit {
namespace {

constexpr int32_t kSeveralSinks = -2;

// Depth first, so a cluster runs only when a reader needs it.
std::vector<int32_t> postorder(std::span<const ClusterInputs> clusters, std::span<const int32_t> starts) {
  std::vector<int32_t> stack(starts.rbegin(), starts.rend());
  std::vector<int32_t> order;
  std::vector<bool> is_entered(clusters.size());
  std::vector<bool> is_ordered(clusters.size());
  while (!stack.empty()) {
    const int32_t cluster = stack.back();
    if (!is_entered[cluster]) {
      is_entered[cluster] = true;
      stack.insert(stack.end(), clusters[cluster].sources.rbegin(), clusters[cluster].sources.rend());
      continue;
    }
    stack.pop_back();
    if (!is_ordered[cluster]) order.push_back(cluster);
    is_ordered[cluster] = true;
  }
  return order;
}

// For each cluster, the one sink that needs it, or kSeveralSinks.
std::vector<int32_t> sinks_that_need(std::span<const ClusterInputs> clusters, std::span<const int32_t> order) {
  std::vector<int32_t> sink_of(clusters.size(), kNone);
  for (const int32_t cluster : order | std::views::reverse) {
    if (sink_of[cluster] == kNone) sink_of[cluster] = cluster;
    for (const int32_t source : clusters[cluster].sources) {
      const bool agrees = sink_of[source] == kNone || sink_of[source] == sink_of[cluster];
      sink_of[source] = agrees ? sink_of[cluster] : kSeveralSinks;
    }
  }
  return sink_of;
}

}  // namespace

// A weight's gradient branches off the backward pass at its layer. If the search began with a deeper one, it would take
// the whole pass along, and every layer's activations would wait for their weights' gradients. So a first search finds
// each branch point, which is the last work that a branch shares with another, and a second takes them in that order.
std::vector<int32_t> order_clusters(std::span<const ClusterInputs> clusters, std::span<const int32_t> sinks) {
  const std::vector<int32_t> order = postorder(clusters, sinks);
  const std::vector<int32_t> sink_of = sinks_that_need(clusters, order);
  std::vector<int32_t> branch_point(clusters.size(), kNone);  // A position in `order`.
  std::vector<int32_t> starts;
  for (int32_t position = 0; position < std::ssize(order); ++position) {
    const int32_t cluster = order[position];
    int32_t& point = branch_point[cluster];
    for (const int32_t source : clusters[cluster].sources) point = std::max(point, branch_point[source]);
    const bool is_shared = sink_of[cluster] == kSeveralSinks;
    const bool is_sink = sink_of[cluster] == cluster;
    // The terms of a shared weight's gradient branch off at different layers, though they have one sink.
    if (is_sink || (!is_shared && point != kNone && clusters[cluster].shrinks)) starts.push_back(cluster);
    if (is_shared || (is_sink && point == kNone)) point = position;
  }
  std::ranges::stable_sort(starts, {}, [&](int32_t start) { return branch_point[start]; });
  return postorder(clusters, starts);
}

}  // namespace weft::jit
