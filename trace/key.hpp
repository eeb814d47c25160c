// A graph packed into words. Two evaluations share a plan only if their keys are equal, word for word.
// A plan is compiled from the key alone, but for the arguments that it guards.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "trace/graph.hpp"

namespace weft::trace {

class Key {
 public:
  // Nodes come first, in order, each followed by its operands. The marks come after all of them.
  void add_node(const Op& op, IntArrayRef shape, size_t operand_count);
  void add_operand(NodeId id) { words_.push_back(static_cast<uint64_t>(id)); }
  void mark_output(NodeId id, bool is_update);
  void mark_expiring(NodeId input);
  void clear();

  // A piece's start is an argument, so the key has only its position among `scalars`.
  Graph decode(std::span<const uint64_t> scalars) const;
  size_t size() const { return words_.size(); }
  size_t hash() const;
  bool operator==(const Key&) const = default;

 private:
  std::vector<uint64_t> words_;
  NodeId node_count_ = 0;
};

}  // namespace weft::trace
