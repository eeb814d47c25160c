// Proves inequalities between symbolic sizes. A symbol's own bounds often say little, but a graph is valid for every
// value of its symbols, and that gives facts: no extent or start is negative, and every piece lies within its source.
// For example, x[a:b] and x[b:c] together prove a <= c.
#pragma once

#include <boost/container_hash/hash.hpp>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "trace/graph.hpp"

namespace weft::trace {
struct Monomial;
struct Symbol;
}  // namespace weft::trace

namespace weft::jit {

// Not thread-safe, since it caches its answers. It keeps no reference to the graph.
class SizeFacts {
 public:
  SizeFacts() = default;
  explicit SizeFacts(const trace::Graph& graph);

  // False means only that no proof was found.
  bool is_at_most(const trace::Size& a, const trace::Size& b) const {
    return a.is_constant() && b.is_constant() ? a.constant() <= b.constant() : is_never_negative(b - a);
  }
  bool is_below(const trace::Size& a, const trace::Size& b) const { return is_at_most(a + 1, b); }

 private:
  using Hash = boost::hash<trace::Size>;

  void learn_from(const trace::Graph& graph, const trace::GraphNode& node);
  void learn_range(const trace::Size& start, const trace::Size& length, int32_t step, const trace::Size& extent);
  void learn_definition(const trace::Symbol& symbol, const trace::Size& value);
  void learn(const trace::Size& fact);

  bool is_never_negative(const trace::Size& size) const;
  bool search(const trace::Size& size, int depth, int& steps_left) const;
  std::vector<trace::Size> remainders(const trace::Size& size, const trace::Monomial& negative) const;

  // Each fact is a size that is never negative.
  std::unordered_set<trace::Size, Hash> facts_;
  // Indexes the facts by what they bound from above: each symbol of a negative term, or 1 for a negative constant.
  std::unordered_map<trace::Size, std::vector<trace::Size>, Hash> limits_;
  mutable std::unordered_map<trace::Size, bool, Hash> answers_;
  mutable int64_t spare_steps_ = 0;
};

}  // namespace weft::jit
