#include "trace/key.hpp"

#include <array>
#include <bit>

namespace weft::trace {
namespace {

using OpWords = std::array<uint64_t, 2>;

struct Counts {
  uint32_t rank, operands;
};

// As wide as the node, so that a Mark has no padding.
enum class Role : uint32_t { output, update, expiring };  // NOLINT(performance-enum-size)

struct Mark {
  NodeId node;
  Role role;
};

}  // namespace

void Key::add_node(const Op& op, IntArrayRef shape, size_t operand_count) {
  for (const uint64_t word : std::bit_cast<OpWords>(op)) words_.push_back(word);
  const Counts counts{.rank = static_cast<uint32_t>(shape.size()), .operands = static_cast<uint32_t>(operand_count)};
  words_.push_back(std::bit_cast<uint64_t>(counts));
  for (const int64_t extent : shape) words_.push_back(static_cast<uint64_t>(extent));
  ++node_count_;
}

void Key::mark_output(NodeId id, bool is_update) {
  words_.push_back(std::bit_cast<uint64_t>(Mark{.node = id, .role = is_update ? Role::update : Role::output}));
}

void Key::mark_expiring(NodeId input) {
  words_.push_back(std::bit_cast<uint64_t>(Mark{.node = input, .role = Role::expiring}));
}

void Key::clear() {
  words_.clear();
  node_count_ = 0;
}

Graph Key::decode(std::span<const uint64_t> scalars) const {
  Graph graph;
  graph.nodes.resize(node_count_);
  auto word = words_.begin();
  for (GraphNode& node : graph.nodes) {
    node.op = std::bit_cast<Op>(OpWords{word[0], word[1]});
    const auto counts = std::bit_cast<Counts>(word[2]);
    word += 3;
    for (uint32_t i = 0; i < counts.rank; ++i) node.shape.push_back(static_cast<int64_t>(*word++));
    for (uint32_t i = 0; i < counts.operands; ++i) node.operands.push_back(static_cast<NodeId>(*word++));
    if (node.op.primitive == Primitive::input) graph.input_expires.push_back(false);
    if (node.op.primitive == Primitive::piece) {
      node.start_argument = static_cast<int32_t>(node.op.detail);
      node.op.detail = static_cast<int64_t>(scalars[node.start_argument]);
    }
  }
  for (; word != words_.end(); ++word) {
    const auto mark = std::bit_cast<Mark>(*word);
    if (mark.role == Role::expiring) {
      graph.input_expires[graph[mark.node].op.detail] = true;
    } else {
      graph.outputs.push_back(
          {.node = mark.node, .role = mark.role == Role::update ? OutputRole::update : OutputRole::result});
    }
  }
  return graph;
}

size_t Key::hash() const {
  // Fletcher's running sums cost a cycle a word. A collision costs only a comparison.
  uint64_t sum = 0;
  uint64_t sum_of_sums = 0;
  for (const uint64_t word : words_) {
    sum += word;
    sum_of_sums += sum;
  }
  return sum ^ (sum_of_sums * 0x9e3779b97f4a7c15U);
}

}  // namespace weft::trace
