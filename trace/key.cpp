#include "trace/key.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

namespace weft::trace {
namespace {

// As wide as the node, so that a Mark has no padding.
enum class Role : uint32_t { output, update, expiring };  // NOLINT(performance-enum-size)

struct Mark {
  NodeId node;
  Role role;
};

struct Factor {
  uint32_t kind;
  int32_t leaf;  // Any other kind is followed by its two operands.
};

}  // namespace

// Fletcher's running sums cost a cycle a word. A collision costs only a comparison.
size_t hash_words(std::span<const uint64_t> words) {
  uint64_t sum = 0;
  uint64_t sum_of_sums = 0;
  for (const uint64_t word : words) {
    sum += word;
    sum_of_sums += sum;
  }
  return sum ^ (sum_of_sums * 0x9e3779b97f4a7c15U);
}

class Key::Reader {
 public:
  Reader(const Key& key, std::span<const Size> numbers, Graph& graph) : key_(key), numbers_(numbers), graph_(graph) {}

  void read(std::span<const uint64_t> scalars, std::span<const int64_t> typicals) {
    read_symbols(typicals);
    const size_t first_mark = word_;
    word_ = number_ = 0;
    graph_.nodes.resize(key_.node_count_);
    for (GraphNode& node : graph_.nodes) read_node(node, scalars);
    if (!graph_.symbols.empty()) word_ = first_mark;
    while (word_ < key_.words_.size()) read_mark();
  }

 private:
  uint64_t word() { return key_.words_[word_++]; }
  Size number() { return numbers_[number_++]; }

  Size size() { return sum(word()); }

  // By halves, since each addition copies its operands.
  Size sum(uint64_t terms) {
    if (terms == 0) return 0;
    if (terms > 1) {
      const Size first_half = sum(terms / 2);
      return first_half + sum(terms - (terms / 2));
    }
    Size product = number();
    for (uint64_t factors = word(); factors > 0; --factors) product *= factor();
    return product;
  }

  Size factor() {
    const auto [kind, leaf] = std::bit_cast<Factor>(word());
    if (static_cast<SymbolKind>(kind) == SymbolKind::leaf) return graph_.symbols[leaf].size;
    const Size left = size();
    return combine(static_cast<SymbolKind>(kind), left, size());
  }

  void read_symbols(std::span<const int64_t> typicals) {
    word_ = key_.node_words_;
    number_ = key_.node_numbers_;
    graph_.symbols.resize(typicals.size());
    for (const int64_t likely : typicals) {
      const auto index = static_cast<int64_t>(word());
      GraphSymbol& symbol = graph_.symbols[index];
      symbol.source = static_cast<NodeId>(word());
      symbol.element = static_cast<int64_t>(word());
      const Size bound = size();
      symbol.size = graph_symbol(index, bound, std::min(likely, typical(bound)));
    }
  }

  void read_node(GraphNode& node, std::span<const uint64_t> scalars) {
    node.op = std::bit_cast<Op>(OpWords{word(), word()});
    const auto counts = std::bit_cast<Counts>(word());
    for (int dim = 0; dim < counts.rank; ++dim) node.shape.push_back(counts.has_symbolic_shape ? size() : number());
    if (counts.has_amount) {
      node.amount = size();
    } else if (node.op.primitive == Primitive::piece) {
      node.start_argument = static_cast<int32_t>(std::exchange(node.op.detail, 0));
      node.amount = static_cast<int64_t>(scalars[node.start_argument]);
    }
    for (uint32_t i = 0; i < counts.operands; ++i) node.operands.push_back(static_cast<NodeId>(word()));
    if (node.op.primitive == Primitive::input) graph_.input_expires.push_back(false);
  }

  void read_mark() {
    const auto mark = std::bit_cast<Mark>(word());
    if (mark.role == Role::expiring) {
      graph_.input_expires[graph_[mark.node].op.detail] = true;
    } else {
      graph_.outputs.push_back(
          {.node = mark.node, .role = mark.role == Role::update ? OutputRole::update : OutputRole::result});
    }
  }

  const Key& key_;
  std::span<const Size> numbers_;
  Graph& graph_;
  size_t word_ = 0;
  size_t number_ = 0;
};

void Key::add_node(const Op& op, ShapeRef shape, const Size* amount, size_t operand_count) {
  const Counts counts{.rank = static_cast<uint16_t>(shape.size()),
                      .has_symbolic_shape = !is_constant(shape),
                      .has_amount = amount != nullptr,
                      .operands = static_cast<uint32_t>(operand_count)};
  add_op(op, counts);
  if (counts.has_symbolic_shape) {
    for (const Size& extent : shape) add_size(extent);
  } else {
    for (const Size& extent : shape) numbers_.push_back(extent.constant());
  }
  if (amount != nullptr) add_size(*amount);
}

void Key::add_part(const KeyPart& part, std::span<const NodeId> parameters, size_t first_scalar) {
  const auto append = [](auto& list, const auto& source, size_t first) {
    return list.insert(list.end(), source.begin() + static_cast<ptrdiff_t>(first), source.end());
  };
  append(numbers_, part.whole_.numbers_, part.first_number_);
  const auto words = append(words_, part.whole_.words_, part.first_word_);
  for (const uint32_t word : part.parameter_words_) words[word] = parameters[words[word]];
  for (const uint32_t word : part.node_words_) words[word] += node_count_ - part.parameter_count_;
  for (const uint32_t word : part.scalar_words_) words[word] += first_scalar;
  node_count_ += part.own_node_count();
}

void Key::add_size(const Size& size) {
  if (size.is_constant()) {
    words_.insert(words_.end(), {1, 0});  // One term, with no factor.
    numbers_.push_back(size.constant());
    return;
  }
  words_.push_back(size.polynomial().terms.size());
  for (const Monomial& term : size.polynomial().terms) {
    numbers_.push_back(term.coefficient);
    words_.push_back(term.factors.size());
    for (const Ref<Symbol>& symbol : term.factors) {
      words_.push_back(
          std::bit_cast<uint64_t>(Factor{.kind = static_cast<uint32_t>(symbol->kind), .leaf = symbol->position}));
      if (symbol->kind == SymbolKind::leaf) continue;
      add_size(symbol->left);
      add_size(symbol->right);
    }
  }
}

void Key::add_symbol(const Symbol& leaf, const Size& bound) {
  if (typicals_.empty()) {
    node_words_ = words_.size();
    node_numbers_ = numbers_.size();
  }
  for (const int64_t word : {int64_t{leaf.position}, int64_t{leaf.source.node().position}, leaf.element})
    words_.push_back(static_cast<uint64_t>(word));
  add_size(bound);
  typicals_.push_back(leaf.typical);
}

void Key::mark_output(NodeId id, bool is_update) {
  words_.push_back(std::bit_cast<uint64_t>(Mark{.node = id, .role = is_update ? Role::update : Role::output}));
}

void Key::mark_expiring(NodeId input) {
  words_.push_back(std::bit_cast<uint64_t>(Mark{.node = input, .role = Role::expiring}));
}

void Key::clear() {
  words_.clear();
  numbers_.clear();
  typicals_.clear();
  node_count_ = 0;
}

Graph Key::decode(std::span<const uint64_t> scalars) const {
  return decode(scalars, std::vector<Size>(numbers_.begin(), numbers_.end()), typicals_);
}

Graph Key::decode(std::span<const uint64_t> scalars, std::span<const Size> numbers,
                  std::span<const int64_t> typicals) const {
  Graph graph;
  Reader(*this, numbers, graph).read(scalars, typicals);
  return graph;
}

Key::Hashes Key::hashes() const {
  const size_t of_form = hash_words(words_);
  const size_t of_numbers = hash_words({reinterpret_cast<const uint64_t*>(numbers_.data()), numbers_.size()});
  return {.of_form = of_form, .of_whole = of_form + (31 * of_numbers)};
}

KeyPart::KeyPart(Key whole, NodeId parameter_count) : whole_(std::move(whole)), parameter_count_(parameter_count) {
  const std::vector<uint64_t>& words = whole_.words_;
  size_t word = 0;
  for (NodeId id = 0; id < whole_.node_count_; ++id) {
    const Primitive primitive = std::bit_cast<Op>(Key::OpWords{words[word], words[word + 1]}).primitive;
    if (primitive == Primitive::scalar || primitive == Primitive::piece)
      scalar_words_.push_back(word + 1 - first_word_);
    const auto counts = std::bit_cast<Key::Counts>(words[word + 2]);
    word += 3;
    for (const size_t end = word + counts.operands; word < end; ++word)
      (std::cmp_less(words[word], parameter_count) ? parameter_words_ : node_words_).push_back(word - first_word_);
    if (id >= parameter_count) continue;
    first_word_ = word;
    first_number_ += counts.rank;
  }
}

}  // namespace weft::trace
