// The plan cache's key: a graph serialized into its form (ops, dtypes, ranks and edges) and its numbers (the extents).
// Keys of one form can share a dynamic-shape plan. A plan depends only on its key, its guards and the size hints.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "trace/graph.hpp"
#include "trace/symbol.hpp"

namespace weft::trace {

size_t hash_words(std::span<const uint64_t> words);

class Subgraph;

// Sizes must have their specialized symbols substituted. A leaf symbol's `position` is its index in the key.
class Key {
 public:
  // Nodes come first, in order, each followed by its operands. Then come the symbols, and then the marks.
  // `amount` is null unless it is symbolic.
  void add_node(const Op& op, ShapeRef shape, const Size* amount, size_t operand_count, bool is_backward);
  // The same, for a node whose sizes are all numbers. Most of a step's nodes come this way.
  void add_plain_node(const Op& op, ShapeRef shape, size_t operand_count, bool is_backward) {
    add_op(op, {.rank = static_cast<uint8_t>(shape.size()),
                .is_backward = is_backward,
                .operands = static_cast<uint32_t>(operand_count)});
    for (const Size& extent : shape) numbers_.push_back(extent.constant());
  }
  void add_operand(NodeId id) { words_.push_back(static_cast<uint64_t>(id)); }
  // One of these comes between a node that has a callee and its operands.
  void add_callee(std::shared_ptr<const Composite> callee);
  // The subgraph's scalars follow `first_scalar` others.
  void add_callee(std::shared_ptr<const Subgraph> callee, size_t first_scalar);
  // `bound` may mention only the symbols that were added before.
  void add_symbol(const Symbol& leaf, const Size& bound);
  void mark_output(NodeId id, bool is_update);
  void mark_donated(NodeId input);
  void clear();

  // Subgraphs are inlined, so the nodes after one get other numbers: see Capture::graph_ids().
  // A piece's start is an argument unless it is symbolic, so the key has only its position among `scalars`.
  Graph decode(std::span<const uint64_t> scalars) const;
  // The same, but substitutes `numbers` and `hints` for the key's own.
  Graph decode(std::span<const uint64_t> scalars, std::span<const Size> numbers, std::span<const int64_t> hints) const;

  const std::vector<uint64_t>& form() const { return words_; }
  const std::vector<int64_t>& numbers() const { return numbers_; }
  const std::vector<int64_t>& hints() const { return hints_; }
  // These two count what is inside subgraphs too.
  size_t size() const { return words_.size() + numbers_.size() + inlined_words_; }
  NodeId node_count() const { return node_count_ + inlined_nodes_; }

  struct Hashes {
    size_t of_form = 0;
    size_t of_whole = 0;
  };
  Hashes hashes() const;
  bool has_form_of(const Key& other) const;
  bool operator==(const Key& other) const { return numbers_ == other.numbers_ && has_form_of(other); }

 private:
  class Reader;

  using OpWords = std::array<uint64_t, 2>;

  struct Counts {
    uint8_t rank = 0;
    bool is_backward = false;
    bool has_symbolic_shape = false;
    bool has_amount = false;
    uint32_t operands = 0;
  };

  void add_op(const Op& op, Counts counts) {
    const auto [first, second] = std::bit_cast<OpWords>(op);
    words_.push_back(first);
    words_.push_back(second);
    words_.push_back(std::bit_cast<uint64_t>(counts));
    ++node_count_;
  }
  void add_size(const Size& size);

  std::vector<uint64_t> words_;   // The form: all but the numbers.
  std::vector<int64_t> numbers_;  // Every extent, and every coefficient of a symbolic size.
  std::vector<int64_t> hints_;    // Of the symbols, in the order that they were added.
  std::vector<std::shared_ptr<const Composite>> composites_;
  std::vector<std::shared_ptr<const Subgraph>> subgraphs_;
  NodeId node_count_ = 0;
  NodeId inlined_nodes_ = 0;
  size_t inlined_words_ = 0;
  size_t node_words_ = 0;  // Where the symbols begin, if there are any.
  size_t node_numbers_ = 0;
};

}  // namespace weft::trace
