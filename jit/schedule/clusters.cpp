#include "jit/schedule/passes.hpp"

// This comes first, or the graph headers' `get` would hide the one that it calls.
#include <boost/pending/disjoint_sets.hpp>

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/topological_sort.hpp>
#include <boost/range/iterator_range.hpp>
#include <unordered_map>
#include <utility>

#include "jit/schedule/cluster_order.hpp"

namespace weft::jit {
namespace {

struct Dependency {
  bool through_memory = false;
};

using DisjointSets = boost::disjoint_sets_with_storage<>;
using Dependencies = boost::compressed_sparse_row_graph<boost::directedS, boost::no_property, Dependency>;

bool is_loop_term(const Term& term) { return !term.stands_alone() && !term.is_rematerialized(); }

bool reads_each_element_once(const Term& load) {
  return load.kind == TermKind::load && !load.domain.empty() &&
         std::ranges::count(load.location.access.strides, 0) == 0;
}

// The row that a narrow piece (x, y or z, say) belongs to. The pieces of one row share cache lines, and a loop that has
// all of them can move whole vectors.
struct NarrowRow {
  BufferId buffer = kNone;
  Size offset;
  int32_t level = 0;
  Shape domain;

  bool operator==(const NarrowRow&) const = default;
};

size_t hash_value(const NarrowRow& row) {
  size_t hash = hash_value(row.offset);
  boost::hash_combine(hash, row.buffer);
  boost::hash_combine(hash, row.level);
  return hash;
}

std::optional<NarrowRow> narrow_row_of(const Term& term, int32_t level, const Target& target) {
  const Access& access = term.location.access;
  if ((term.kind != TermKind::load && term.kind != TermKind::store) || term.domain.empty() || !access.shifts.empty())
    return std::nullopt;
  const int64_t width = access.strides.back().is_constant() ? access.strides.back().constant() : 0;
  if (width < 2 || width > target.fusion.widest_narrow_row) return std::nullopt;
  const int64_t field = ((constant_term(access.offset) % width) + width) % width;
  return NarrowRow{
      .buffer = term.location.buffer, .offset = access.offset - field, .level = level, .domain = term.domain};
}

// A term's level is the number of trips through memory that must precede it. Writes are scheduled as early as possible,
// and values as late as possible, so that the forward pass does not compute and store the backward pass's arithmetic.
std::vector<int32_t> assign_levels(const std::vector<Term>& terms) {
  std::vector<int32_t> level(terms.size());
  for (size_t id = 0; id < terms.size(); ++id) {
    for (const TermId operand : terms[id].operands) level[id] = std::max(level[id], level[operand]);
    for (const TermId write : terms[id].dependencies) level[id] = std::max(level[id], level[write] + 1);
  }
  std::vector<int32_t> first_use(terms.size(), std::numeric_limits<int32_t>::max());
  for (size_t id = terms.size(); id-- > 0;) {
    if (terms[id].kind == TermKind::compute || terms[id].kind == TermKind::gather) level[id] = first_use[id];
    for (const TermId operand : terms[id].operands) first_use[operand] = std::min(first_use[operand], level[id]);
  }
  return level;
}

// Terms of one level share a loop if one feeds the other, or if they touch the same memory. Unrelated work stays apart,
// so that similar pieces get identical loops, which are compiled once.
DisjointSets connect(const std::vector<Term>& terms, const Target& target) {
  const bool joins_neighbours = target.uses(Pass::fuse) && target.uses(Pass::horizontal);
  const std::vector<int32_t> level = assign_levels(terms);
  DisjointSets components(terms.size());
  std::vector<SmallVector<TermId, 1>> readers(terms.size());  // By load: one reader for each level.
  std::unordered_map<NarrowRow, TermId, boost::hash<NarrowRow>> first_in_row;
  const auto join_readers = [&](SmallVector<TermId, 1>& known, TermId id) {
    const auto* const peer = std::ranges::find(known, level[id], [&](TermId reader) { return level[reader]; });
    if (peer != known.end()) return components.union_set(*peer, id);
    if (known.size() == target.fusion.remembered_readers) known.erase(known.begin());
    known.push_back(id);
  };
  const auto join_row = [&](const Term& piece, TermId id) {
    const auto row = joins_neighbours ? narrow_row_of(piece, level[id], target) : std::nullopt;
    if (row) components.union_set(first_in_row.try_emplace(*row, id).first->second, id);
  };

  for (TermId id = 0; id < std::ssize(terms); ++id) {
    if (!is_loop_term(terms[id])) continue;
    join_row(terms[id], id);
    for (const TermId operand : terms[id].operands) {
      if (!terms[operand].is_rematerialized()) {
        if (level[operand] == level[id]) components.union_set(operand, id);
      } else if (joins_neighbours && reads_each_element_once(terms[operand])) {
        join_readers(readers[operand], id);
        join_row(terms[operand], id);
      }
    }
  }
  return components;
}

// The temporaries that a loop touches, which must all be alive while it runs.
class TouchedBuffers {
 public:
  void add(const Program& program, TermId id) {
    add(program, program.terms[id].location);
    for (const TermId operand : program.terms[id].operands) {
      if (program.terms[operand].is_rematerialized()) add(program, program.terms[operand].location);
    }
  }

  bool is_full(const Target& target) const {
    return bytes_ > target.fusion.most_bytes_side_by_side && buffers_.size() >= target.fusion.few_buffers_in_loop;
  }

 private:
  void add(const Program& program, const Location& location) {
    if (location.buffer == kNone || program.buffers[location.buffer].kind != BufferKind::temporary) return;
    if (std::ranges::find(buffers_, location.buffer) != buffers_.end()) return;
    buffers_.push_back(location.buffer);
    bytes_ = std::min(bytes_ + planning_size(program.buffers[location.buffer].bytes), Size::kLargest);
  }

  SmallVector<BufferId, 4> buffers_;
  int64_t bytes_ = 0;
};

// The connected components, split where a loop would grow too long or keep too many temporaries alive.
Clusters first_clusters(const Program& program, const Target& target, std::vector<TouchedBuffers>& touched) {
  const std::vector<Term>& terms = program.terms;
  DisjointSets components = connect(terms, target);
  Clusters clusters{.members = {}, .cluster_of = std::vector<int32_t>(terms.size(), kNone)};
  std::vector<int32_t> open_cluster(terms.size(), kNone);
  for (TermId id = 0; id < std::ssize(terms); ++id) {
    if (terms[id].is_rematerialized()) continue;
    int32_t& cluster = open_cluster[components.find_set(id)];
    if (cluster == kNone || clusters.members[cluster].size() == target.fusion.longest_body ||
        touched[cluster].is_full(target)) {
      cluster = static_cast<int32_t>(clusters.members.size());
      clusters.members.emplace_back();
      touched.emplace_back();
    }
    clusters.members[cluster].push_back(id);
    clusters.cluster_of[id] = cluster;
    touched[cluster].add(program, id);
  }
  return clusters;
}

Dependencies find_dependencies(const std::vector<Term>& terms, const Clusters& clusters) {
  std::vector<std::pair<int32_t, int32_t>> edges;
  std::vector<Dependency> kinds;
  const auto depend = [&](int32_t source, int32_t user, Dependency kind) {
    edges.emplace_back(source, user);
    kinds.push_back(kind);
  };
  for (TermId id = 0; id < std::ssize(terms); ++id) {
    const int32_t cluster = clusters.cluster_of[id];
    if (cluster == kNone) continue;
    const auto wait_for_writes = [&](const Term& reader) {
      for (const TermId write : reader.dependencies)
        depend(clusters.cluster_of[write], cluster, {.through_memory = true});
    };
    wait_for_writes(terms[id]);
    for (const TermId operand : terms[id].operands) {
      const int32_t source = clusters.cluster_of[operand];
      if (source == kNone) {
        wait_for_writes(terms[operand]);
      } else if (source != cluster) {
        depend(source, cluster, {.through_memory = false});
      }
    }
  }
  return {boost::edges_are_unsorted_multi_pass, edges.begin(), edges.end(), kinds.begin(), clusters.members.size()};
}

// Levels can separate a loop from its consumer, as when a gradient waits for a scalar and the loss does not. This sinks
// such a loop into the consumer. A cluster's height is the work on the longest path from it to the end of the plan. No
// path leads from a lower cluster to a higher one, so merging into the highest successor never makes a cycle.
class Merger {
 public:
  Merger(const Program& program, const Target& target)
      : terms_(program.terms),
        buffers_(program.buffers),
        target_(target),
        clusters_(first_clusters(program, target, touched_)),
        graph_(find_dependencies(terms_, clusters_)),
        height_(clusters_.members.size()),
        owner_(clusters_.members.size()) {}

  Clusters run() && {
    std::vector<int32_t> users_first;
    boost::topological_sort(graph_, std::back_inserter(users_first));
    for (const int32_t cluster : users_first) visit(cluster);
    for (std::vector<TermId>& members : clusters_.members) std::ranges::sort(members);

    const std::vector<int32_t> order = program_order();
    Clusters sorted{.members = {}, .cluster_of = std::move(clusters_.cluster_of)};
    for (const int32_t cluster : order) {
      for (const TermId id : clusters_.members[cluster])
        sorted.cluster_of[id] = static_cast<int32_t>(sorted.members.size());
      sorted.members.push_back(std::move(clusters_.members[cluster]));
    }
    return sorted;
  }

 private:
  bool shrinks(const Term& kernel) const {
    constexpr int64_t kSmallShare = 4;
    if (!trace::is_any_of(kernel.kind, TermKind::matmul, TermKind::library)) return false;
    const int64_t written = planning_size(buffers_[kernel.location.buffer].bytes);
    return std::ranges::any_of(kernel.operands, [&](TermId operand) {
      const BufferId read = terms_[operand].location.buffer;
      return read != kNone && buffers_[read].kind == BufferKind::temporary &&
             written <= planning_size(buffers_[read].bytes) / kSmallShare;
    });
  }

  std::vector<int32_t> program_order() const {
    std::vector<ClusterInputs> inputs(owner_.size());
    std::vector<bool> is_used(owner_.size());
    for (const auto edge : boost::make_iterator_range(edges(graph_))) {
      const int32_t from = owner_[source(edge, graph_)];
      const int32_t to = owner_[target(edge, graph_)];
      if (from == to) continue;
      inputs[to].sources.push_back(from);
      is_used[from] = true;
    }
    const auto last_term = [&](int32_t cluster) { return clusters_.members[cluster].back(); };
    std::vector<int32_t> sinks;
    for (int32_t cluster = 0; cluster < std::ssize(owner_); ++cluster) {
      if (owner_[cluster] != cluster) continue;
      if (!is_used[cluster]) sinks.push_back(cluster);
      std::ranges::sort(inputs[cluster].sources, {}, last_term);
      inputs[cluster].shrinks = shrinks(terms_[last_term(cluster)]);
    }
    std::ranges::sort(sinks, {}, last_term);
    return order_clusters(inputs, sinks);
  }

  void visit(int32_t cluster) {
    int32_t highest = kNone;
    bool can_join = false;
    for (const auto edge : boost::make_iterator_range(out_edges(static_cast<size_t>(cluster), graph_))) {
      const int32_t user = owner_[target(edge, graph_)];
      if (highest == kNone || height_[user] > height_[highest]) {
        highest = user;
        can_join = !graph_[edge].through_memory;
      } else if (height_[user] == height_[highest]) {
        can_join = can_join && user == highest && !graph_[edge].through_memory;
      }
    }

    std::vector<TermId>& members = clusters_.members[cluster];
    if (can_join && !touched_[cluster].is_full(target_) &&
        members.size() + clusters_.members[highest].size() <= target_.fusion.longest_body) {
      clusters_.members[highest].insert(clusters_.members[highest].end(), members.begin(), members.end());
      owner_[cluster] = highest;
      return;
    }
    // Capped, so that heights cannot overflow.
    const int64_t points = std::min<int64_t>(planning_size(trace::numel(terms_[members.front()].domain)), 1 << 24);
    height_[cluster] = (highest == kNone ? 0 : height_[highest]) + (points * std::ssize(members));
    owner_[cluster] = cluster;
  }

  const std::vector<Term>& terms_;
  const std::vector<Buffer>& buffers_;
  const Target& target_;
  std::vector<TouchedBuffers> touched_;  // By cluster.
  Clusters clusters_;
  Dependencies graph_;
  std::vector<int64_t> height_;
  std::vector<int32_t> owner_;  // The cluster that each has become part of.
};

}  // namespace

Clusters cluster_terms(const Program& program, const Target& target) { return Merger(program, target).run(); }

}  // namespace weft::jit
