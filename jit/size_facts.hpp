// What a graph shows about the order of its sizes. A symbol's bound says little if it stands for a plain size, but the
// graph is valid whatever the symbols are: no extent or start is negative, and every piece lies within its source.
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

// For one thread at a time, since it remembers its answers. It keeps no reference to the graph.
class SizeFacts {
 public:
  SizeFacts() = default;
  explicit SizeFacts(const trace::Graph& graph);

  // Proofs. False may mean that none was found.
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
  // By each symbol in a term that they take away, and by 1 if they take away a number.
  std::unordered_map<trace::Size, std::vector<trace::Size>, Hash> limits_;
  mutable std::unordered_map<trace::Size, bool, Hash> answers_;
  mutable int64_t spare_steps_ = 0;
};

}  // namespace weft::jit
