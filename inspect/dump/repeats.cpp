// Seed and grow. Nodes whose ancestry matches for a few levels are taken as the same node in different copies of a
// block. From that seed the block grows in all its copies at once, along the edges that the copies have in common.
#include "inspect/dump/repeats.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <deque>
#include <map>
#include <utility>

namespace weft::inspection {
namespace {

constexpr size_t kLeastCopies = 3;
constexpr size_t kLeastHiddenNodes = 8;
constexpr int kSeedDepth = 4;

using Hashes = std::vector<size_t>;

template <class... Values>
size_t hash_of(const Values&... values) {
  size_t hash = 0;
  (boost::hash_combine(hash, values), ...);
  return hash;
}

// Shapes and starts are left out: experts and parameters differ in them.
Hashes own_signatures(const Trace& trace) {
  Hashes signatures;
  for (const Node& node : trace.nodes) {
    const bool is_leaf = node.operands.empty();
    signatures.push_back(hash_of(node.op, node.dtype, is_leaf ? Phase::forward : node.phase, node.operands.size()));
  }
  return signatures;
}

Hashes one_level_deeper(const Trace& trace, const Hashes& signatures) {
  Hashes deeper = signatures;
  for (size_t id = 0; id < deeper.size(); ++id) {
    for (const Operand& operand : trace.nodes[id].operands) boost::hash_combine(deeper[id], signatures[operand.node]);
  }
  return deeper;
}

// Groups nodes by the hash of their ancestry, with the most promising groups first. A block that runs n times makes
// many groups of n nodes, and a few of multiples of n.
std::vector<Twins> find_seeds(const Trace& trace, Hashes signatures) {
  for (int depth = 0; depth < kSeedDepth; ++depth) signatures = one_level_deeper(trace, signatures);
  std::map<size_t, Twins> classes;
  for (int32_t id = 0; std::cmp_less(id, trace.nodes.size()); ++id) {
    if (!trace.nodes[id].operands.empty()) classes[signatures[id]].push_back(id);
  }

  std::vector<Twins> seeds;
  std::map<size_t, size_t> nodes_by_class_size;
  for (auto& [signature, nodes] : classes) {
    if (nodes.size() < kLeastCopies) continue;
    nodes_by_class_size[nodes.size()] += nodes.size();
    seeds.push_back(std::move(nodes));
  }
  std::ranges::sort(seeds, std::greater<>(),
                    [&](const Twins& seed) { return std::pair(nodes_by_class_size[seed.size()], -seed.front()); });
  return seeds;
}

// The value with the highest count, and that count. The highest value wins a tie.
template <class Value>
std::pair<Value, size_t> commonest(const std::map<Value, size_t>& counts) {
  std::pair<Value, size_t> best{};
  for (const auto& [value, count] : counts) {
    if (count >= best.second) best = {value, count};
  }
  return best;
}

class Finder {
 public:
  explicit Finder(const Trace& trace)
      : trace_(trace), signatures_(own_signatures(trace)), uses_(trace.nodes.size()), part_of_(uses_.size(), kFree) {
    const Hashes contexts = one_level_deeper(trace, signatures_);
    for (int32_t id = 0; std::cmp_less(id, trace.nodes.size()); ++id) {
      const Node& node = trace.nodes[id];
      for (size_t i = 0; i < node.operands.size(); ++i) {
        uses_[node.operands[i].node].push_back({.way = hash_of(contexts[id], node.attributes, i), .node = id});
      }
    }
  }

  std::vector<Repeat> find() {
    std::vector<Repeat> repeats;
    for (Twins& seed : find_seeds(trace_, signatures_)) {
      std::erase_if(seed, [&](int32_t id) { return part_of_[id] != kFree; });
      if (seed.size() < kLeastCopies) continue;
      const std::vector<Twins> parts = grow(seed);
      size_t hidden = 0;
      for (const Twins& twins : parts) hidden += twins.size() - 1;
      for (const Twins& twins : parts) {
        for (const int32_t id : twins) part_of_[id] = hidden >= kLeastHiddenNodes ? kTaken : kFree;
      }
      if (hidden >= kLeastHiddenNodes) repeats.push_back(as_repeat(parts));
    }
    return repeats;
  }

 private:
  static constexpr int32_t kFree = -1;
  static constexpr int32_t kTaken = -2;  // By an earlier block.

  // `way` hashes how a node is used. Following edges with the same `way` from twins leads to twins.
  struct Edge {
    size_t way = 0;
    int32_t node = 0;
  };
  using Neighbours = std::map<size_t, Twins>;  // By way.

  // Nodes that have joined a part, and whose edges have yet to be followed.
  struct Arrival {
    int32_t part = 0;
    Twins nodes;
  };

  // Edges to operands are followed first: operands are ordered, whereas similar users may be mistaken for each other.
  std::vector<Twins> grow(const Twins& seed) {
    parts_.assign(1, {});
    destinations_.clear();
    add(0, seed);
    while (!to_operands_.empty() || !to_users_.empty()) {
      const bool to_operands = !to_operands_.empty();
      std::deque<Arrival>& queue = to_operands ? to_operands_ : to_users_;
      const Arrival arrival = std::move(queue.front());
      queue.pop_front();
      for (auto& [way, nodes] : to_operands ? operands_of(arrival.nodes) : users_of(arrival.nodes)) {
        follow(arrival.part, way, std::move(nodes));
      }
    }
    return std::move(parts_);
  }

  Neighbours operands_of(const Twins& twins) const {
    Neighbours neighbours;
    for (const int32_t id : twins) {
      const std::vector<Operand>& operands = trace_.nodes[id].operands;
      for (size_t i = 0; i < operands.size(); ++i) {
        const int32_t operand = operands[i].node;
        if (trace_.nodes[operand].kind != Kind::number) neighbours[hash_of(signatures_[operand], i)].push_back(operand);
      }
    }
    return neighbours;
  }

  Neighbours users_of(const Twins& twins) const {
    Neighbours neighbours;
    for (const int32_t id : twins) {
      Neighbours own;
      for (const Edge& use : uses_[id]) own[use.way].push_back(use.node);
      for (const auto& [way, users] : own) {
        if (users.size() == 1) neighbours[way].push_back(users.front());
      }
    }
    return neighbours;
  }

  // Unassigned nodes join the part that holds most of the others in `nodes`, or form a new part if there are enough of
  // them.
  void follow(int32_t from, size_t way, Twins nodes) {
    std::ranges::sort(nodes);
    nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
    Twins free;
    std::map<int32_t, size_t> counts;
    for (const int32_t id : nodes) {
      if (part_of_[id] == kFree) free.push_back(id);
      if (part_of_[id] >= 0) ++counts[part_of_[id]];
    }

    const std::pair route(from, way);
    if (!destinations_.contains(route)) {
      const size_t many = std::max(kLeastCopies, (parts_[from].size() + 1) / 2);
      if (const auto [part, count] = commonest(counts); count >= many) {
        destinations_[route] = part;
      } else if (free.size() >= many) {
        destinations_[route] = static_cast<int32_t>(parts_.size());
        parts_.emplace_back();
      } else {
        return;
      }
    }
    if (!free.empty()) add(destinations_[route], free);
  }

  void add(int32_t part, const Twins& nodes) {
    for (const int32_t id : nodes) part_of_[id] = part;
    parts_[part].insert(parts_[part].end(), nodes.begin(), nodes.end());
    to_operands_.push_back({.part = part, .nodes = nodes});
    to_users_.push_back({.part = part, .nodes = nodes});
  }

  // Splits each part by launch, unless the launches repeat too, so that folding never draws an op in the wrong launch.
  Repeat as_repeat(const std::vector<Twins>& parts) const {
    Repeat repeat;
    std::map<size_t, size_t> sizes;
    for (Twins twins : parts) {
      ++sizes[twins.size()];
      std::ranges::sort(twins);
      std::map<std::vector<int32_t>, Twins> by_launches;
      for (const int32_t id : twins) by_launches[trace_.nodes[id].launches].push_back(id);
      if (by_launches.size() >= kLeastCopies && 2 * by_launches.size() > twins.size()) {
        repeat.parts.push_back(std::move(twins));
        continue;
      }
      for (auto& [launches, nodes] : by_launches) {
        if (nodes.size() > 1) repeat.parts.push_back(std::move(nodes));
      }
    }
    std::ranges::sort(repeat.parts);
    repeat.copies = static_cast<int32_t>(commonest(sizes).first);
    return repeat;
  }

  const Trace& trace_;
  Hashes signatures_;
  std::vector<std::vector<Edge>> uses_;
  std::vector<int32_t> part_of_;

  // Of the block that is growing.
  std::vector<Twins> parts_;
  std::map<std::pair<int32_t, size_t>, int32_t> destinations_;  // The part that each way leads to, from each part.
  std::deque<Arrival> to_operands_;
  std::deque<Arrival> to_users_;
};

}  // namespace

std::vector<Repeat> find_repeats(const Trace& trace) { return Finder(trace).find(); }

}  // namespace weft::inspection
