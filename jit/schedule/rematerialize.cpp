#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/edmonds_karp_max_flow.hpp>
#include <map>
#include <ranges>
#include <set>

#include "jit/schedule/passes.hpp"
#include "jit/tuning/cuda.hpp"

namespace weft::jit {
namespace {

class FlowNetwork {
 public:
  static constexpr size_t kSource = 0;
  static constexpr size_t kSink = 1;
  static constexpr int64_t kUncuttable = int64_t{1} << 40;

  explicit FlowNetwork(size_t vertices) : graph_(vertices) {}

  void connect(size_t from, size_t to, int64_t capacity) {
    const Edge forward = add_edge(from, to, Link{.capacity = capacity}, graph_).first;
    graph_[forward].reverse = add_edge(to, from, Link{.reverse = forward}, graph_).first;
  }

  // By vertex: white if it is on the sink's side of a minimum cut.
  std::vector<boost::default_color_type> cut() {
    std::vector<boost::default_color_type> sides(num_vertices(graph_));
    std::vector<Edge> path(sides.size());
    boost::edmonds_karp_max_flow(graph_, kSource, kSink, get(&Link::capacity, graph_), get(&Link::residual, graph_),
                                 get(&Link::reverse, graph_), sides.data(), path.data());
    return sides;
  }

 private:
  using Edge = boost::adjacency_list_traits<boost::vecS, boost::vecS, boost::directedS>::edge_descriptor;
  struct Link {
    int64_t capacity = 0;
    int64_t residual = 0;
    Edge reverse{};
  };

  boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS, boost::no_property, Link> graph_;
};

// Readers decide before the loops that feed them, so those know by their turn what they no longer have to compute.
class Rematerializer {
 public:
  Rematerializer(Program& program, Clusters& clusters, const Target& target)
      : terms_(program.terms), clusters_(clusters), target_(target), uses_(terms_.size()) {
    for (const Term& term : terms_) {
      for (const TermId operand : term.operands) ++uses_[operand];
      if (term.kind == TermKind::store) in_memory_.insert(term.operands[0]);
    }
  }

  void run() {
    for (auto cluster = static_cast<int32_t>(clusters_.members.size()); cluster-- > 0;) {
      drop_unused(clusters_.members[cluster]);
      if (may_recompute(clusters_.members[cluster])) recompute_inputs(cluster);
    }
    std::erase_if(clusters_.members, [](const std::vector<TermId>& members) { return members.empty(); });
    for (int32_t cluster = 0; cluster < std::ssize(clusters_.members); ++cluster) {
      for (const TermId id : clusters_.members[cluster]) clusters_.cluster_of[id] = cluster;
    }
  }

 private:
  void drop_unused(std::vector<TermId>& members) {
    const auto is_unused = [&](TermId id) {
      return uses_[id] == 0 && !terms_[id].writes() && !terms_[id].stands_alone();
    };
    for (const TermId id : members | std::views::reverse) {
      if (!is_unused(id)) continue;
      for (const TermId operand : std::exchange(terms_[id].operands, {})) --uses_[operand];
    }
    std::erase_if(members, is_unused);
  }

  bool may_recompute(const std::vector<TermId>& members) const {
    return !members.empty() && !terms_[members.front()].stands_alone() &&
           is_large_loop(terms_[members.front()].domain, target_.options);
  }

  bool comes_from_outside(TermId id, int32_t cluster) const {
    return !terms_[id].is_rematerialized() && clusters_.cluster_of[id] != cluster;
  }

  // Costs are for one point, in simple ops.
  static int64_t cost_to_move(const Term& term) { return elementSize(term.dtype) * tuning::kOpsPerByte; }

  static int64_t cost_to_compute(const Term& term) {
    if (term.is_uniform || term.kind == TermKind::index) return 0;
    if (term.kind == TermKind::compute) return std::max(info(term.op).cost, 1);
    // What is broadcast comes from a cache.
    const bool is_broadcast = term.kind == TermKind::load && std::ranges::count(term.location.access.strides, 0) > 0;
    return is_broadcast ? tuning::kOpsPerCachedLoad : cost_to_move(term);
  }

  // The needed terms, and then those that they come from, nearest first. The operands of the first `explored` are
  // there.
  std::pair<std::vector<TermId>, size_t> explore_from(const std::set<TermId>& needed) const {
    std::vector<TermId> known(needed.begin(), needed.end());
    std::set<TermId> seen = needed;
    size_t explored = 0;
    for (; explored < std::min(known.size(), tuning::kMostRematerializedTerms); ++explored) {
      if (terms_[known[explored]].is_rematerialized()) continue;
      for (const TermId operand : terms_[known[explored]].operands) {
        if (seen.insert(operand).second) known.push_back(operand);
      }
    }
    return {known, explored};
  }

  // Each term has two vertices. The first is on the sink's side if the loop computes the term, and the second if the
  // loop needs its value. So cutting between them loads it. Returns the terms to compute.
  std::set<TermId> choose_recomputed(const std::set<TermId>& needed, const std::set<TermId>& loaded_anyway) const {
    const auto [known, explored] = explore_from(needed);
    std::map<TermId, size_t> first_vertex;
    for (const TermId id : known) first_vertex.emplace(id, 2 + (2 * first_vertex.size()));

    FlowNetwork network(2 + (2 * known.size()));
    for (size_t i = 0; i < known.size(); ++i) {
      const Term& term = terms_[known[i]];
      const size_t computed = first_vertex.at(known[i]);
      if (term.is_rematerialized()) {
        if (!loaded_anyway.contains(known[i]))
          network.connect(FlowNetwork::kSource, computed + 1, cost_to_compute(term));
        continue;
      }
      network.connect(FlowNetwork::kSource, computed, i < explored ? cost_to_compute(term) : FlowNetwork::kUncuttable);
      network.connect(computed, computed + 1, cost_to_move(term) * (in_memory_.contains(known[i]) ? 1 : 2));
      if (i < needed.size()) network.connect(computed + 1, FlowNetwork::kSink, FlowNetwork::kUncuttable);
      if (i >= explored) continue;
      for (const TermId operand : term.operands)
        network.connect(first_vertex.at(operand) + 1, computed, FlowNetwork::kUncuttable);
    }
    const std::vector<boost::default_color_type> sides = network.cut();
    std::set<TermId> recomputed;
    for (const auto& [id, computed] : first_vertex) {
      if (!terms_[id].is_rematerialized() && sides[computed] == boost::white_color) recomputed.insert(id);
    }
    return recomputed;
  }

  void recompute_inputs(int32_t cluster) {
    std::vector<TermId>& members = clusters_.members[cluster];
    std::set<TermId> needed;
    std::set<TermId> loaded_anyway;
    for (const TermId id : members) {
      for (const TermId operand : terms_[id].operands)
        (comes_from_outside(operand, cluster) ? needed : loaded_anyway).insert(operand);
    }
    if (needed.empty()) return;

    // Terms are in order, so each copy follows those of its operands.
    std::map<TermId, TermId> copy_of;
    std::vector<TermId> copies;
    for (const TermId original : choose_recomputed(needed, loaded_anyway)) {
      copy_of[original] = copies.emplace_back(static_cast<TermId>(terms_.size()));
      terms_.push_back(terms_[original]);
      clusters_.cluster_of.push_back(cluster);
      uses_.push_back(0);
      for (const TermId operand : terms_.back().operands) ++uses_[operand];
    }
    members.insert(members.begin(), copies.begin(), copies.end());
    for (const TermId id : members) {
      for (TermId& operand : terms_[id].operands) {
        if (const auto copy = copy_of.find(operand); copy != copy_of.end()) {
          --uses_[std::exchange(operand, copy->second)];
          ++uses_[operand];
        } else if (comes_from_outside(operand, cluster)) {
          in_memory_.insert(operand);
        }
      }
    }
  }

  std::vector<Term>& terms_;
  Clusters& clusters_;
  const Target& target_;
  std::vector<int32_t> uses_;
  std::set<TermId> in_memory_;  // The values that are sure to be stored.
};

}  // namespace

void rematerialize(Program& program, Clusters& clusters, const Target& target) {
  Rematerializer(program, clusters, target).run();
}

}  // namespace weft::jit
