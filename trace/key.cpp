#include "trace/key.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "trace/subgraph.hpp"

namespace weft::trace {
namespace {

// As wide as the node, so that a Mark has no padding.
enum class Role : uint32_t { output, update, donated };  // NOLINT(performance-enum-size)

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
#pragma GCC unroll 4
  for (const uint64_t word : words) {
    sum += word;
    sum_of_sums += sum;
  }
  return sum ^ (sum_of_sums * 0x9e3779b97f4a7c15U);
}

class Key::Reader {
 public:
  Reader(const Key& key, std::span<const Size> numbers, std::span<const uint64_t> scalars, Graph& graph)
      : key_(key), numbers_(numbers), scalars_(scalars), graph_(graph) {}

  void read(std::span<const int64_t> hints) {
    read_symbols(hints);
    const size_t first_mark = word_;
    word_ = number_ = 0;
    graph_.nodes.reserve(key_.node_count());
    while (std::ssize(ids_) < key_.node_count_) read_node();
    for (GraphSymbol& symbol : graph_.symbols) symbol.source = ids_[symbol.source];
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

  void read_symbols(std::span<const int64_t> hints) {
    word_ = key_.node_words_;
    number_ = key_.node_numbers_;
    graph_.symbols.resize(hints.size());
    for (const int64_t hint : hints) {
      const auto index = static_cast<int64_t>(word());
      GraphSymbol& symbol = graph_.symbols[index];
      symbol.source = static_cast<NodeId>(word());
      symbol.element = static_cast<int64_t>(word());
      const Size bound = size();
      symbol.size = graph_symbol(index, bound, std::min(hint, size_hint(bound)));
    }
  }

  void read_node() {
    GraphNode node{.op = std::bit_cast<Op>(OpWords{word(), word()}), .shape = {}, .operands = {}};
    const auto counts = std::bit_cast<Counts>(word());
    for (int dim = 0; dim < counts.rank; ++dim) node.shape.push_back(counts.has_symbolic_shape ? size() : number());
    if (counts.has_amount) node.amount = size();
    node.is_backward = counts.is_backward;
    switch (node.op.primitive) {
      case Primitive::input: graph_.input_is_donated.push_back(false); break;
      case Primitive::scalar: node.op.payload = Payload::position(first_scalar_ + node.op.position()); break;
      case Primitive::piece:
        if (counts.has_amount) break;
        node.start_argument = static_cast<int32_t>(first_scalar_ + node.op.position());
        node.amount = static_cast<int64_t>(scalars_[node.start_argument]);
        node.op.payload = {};
        break;
      case Primitive::call:
        node.callee = key_.composites_[composite_++];
        word_ += key_.words_[word_] + 1;  // The count of its words, and those.
        break;
      case Primitive::subgraph: return inline_subgraph(counts.operands);
      default: break;
    }
    for (uint32_t i = 0; i < counts.operands; ++i) node.operands.push_back(ids_[word()]);
    if (node.op.primitive == Primitive::result && node.operands[0] < 0) {
      ids_.push_back(inlined_results_[~node.operands[0]][node.op.position()]);
    } else {
      ids_.push_back(graph_.size());
      graph_.nodes.push_back(std::move(node));
    }
  }

  void inline_subgraph(uint32_t parameter_count) {
    const Subgraph& subgraph = *key_.subgraphs_[inlined_results_.size()];
    Reader body(subgraph.body, numbers_.subspan(number_), scalars_, graph_);
    ++word_;  // The hash of its form.
    body.first_scalar_ = static_cast<int64_t>(word());
    for (uint32_t i = 0; i < parameter_count; ++i) body.ids_.push_back(ids_[word()]);
    body.word_ = parameter_count * kWordsInInput;
    while (std::ssize(body.ids_) < subgraph.body.node_count_) body.read_node();
    number_ += body.number_;

    ids_.push_back(~static_cast<NodeId>(inlined_results_.size()));
    NodeIds& results = inlined_results_.emplace_back();
    for (const Subgraph::Result& result : subgraph.results) results.push_back(body.ids_[result.node]);
  }

  void read_mark() {
    const auto mark = std::bit_cast<Mark>(word());
    const NodeId id = ids_[mark.node];
    if (mark.role == Role::donated) {
      graph_.input_is_donated[graph_[id].op.position()] = true;
    } else {
      graph_.outputs.push_back(
          {.node = id, .role = mark.role == Role::update ? OutputRole::update : OutputRole::result});
    }
  }

  static constexpr size_t kWordsInInput = 3;

  const Key& key_;
  std::span<const Size> numbers_;
  std::span<const uint64_t> scalars_;
  Graph& graph_;
  int64_t first_scalar_ = 0;
  std::vector<NodeId> ids_;  // Graph id by key node. For a subgraph, ~index into `inlined_results_`.
  std::vector<NodeIds> inlined_results_;
  size_t word_ = 0;
  size_t number_ = 0;
  size_t composite_ = 0;
};

void Key::add_node(const Op& op, ShapeRef shape, const Size* amount, size_t operand_count, bool is_backward) {
  const Counts counts{.rank = static_cast<uint8_t>(shape.size()),
                      .is_backward = is_backward,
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

void Key::add_callee(std::shared_ptr<const Composite> callee) {
  const Composite::Words words = callee->words();
  words_.push_back(words.size());
  words_.insert(words_.end(), words.begin(), words.end());
  composites_.push_back(std::move(callee));
}

// The subgraph's extents join this key's numbers, so steps that differ only in their sizes still have one form.
void Key::add_callee(std::shared_ptr<const Subgraph> callee, size_t first_scalar) {
  const Key& body = callee->body;
  words_.insert(words_.end(), {callee->form_hash, first_scalar});
  numbers_.insert(numbers_.end(), body.numbers_.begin() + callee->numbers_of_parameters, body.numbers_.end());
  inlined_nodes_ += body.node_count_ - callee->parameter_count - 1;
  inlined_words_ += body.words_.size();
  subgraphs_.push_back(std::move(callee));
}

bool Key::has_form_of(const Key& other) const {
  return words_ == other.words_ && std::ranges::equal(subgraphs_, other.subgraphs_, [](const auto& a, const auto& b) {
           return a == b || a->body.has_form_of(b->body);
         });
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
  if (hints_.empty()) {
    node_words_ = words_.size();
    node_numbers_ = numbers_.size();
  }
  for (const int64_t word : {int64_t{leaf.position}, int64_t{leaf.source.node().position}, leaf.element})
    words_.push_back(static_cast<uint64_t>(word));
  add_size(bound);
  hints_.push_back(leaf.hint);
}

void Key::mark_output(NodeId id, bool is_update) {
  words_.push_back(std::bit_cast<uint64_t>(Mark{.node = id, .role = is_update ? Role::update : Role::output}));
}

void Key::mark_donated(NodeId input) {
  words_.push_back(std::bit_cast<uint64_t>(Mark{.node = input, .role = Role::donated}));
}

void Key::clear() {
  words_.clear();
  numbers_.clear();
  hints_.clear();
  composites_.clear();
  subgraphs_.clear();
  node_count_ = inlined_nodes_ = 0;
  inlined_words_ = 0;
}

Graph Key::decode(std::span<const uint64_t> scalars) const {
  return decode(scalars, std::vector<Size>(numbers_.begin(), numbers_.end()), hints_);
}

Graph Key::decode(std::span<const uint64_t> scalars, std::span<const Size> numbers,
                  std::span<const int64_t> hints) const {
  Graph graph;
  Reader(*this, numbers, scalars, graph).read(hints);
  return graph;
}

Key::Hashes Key::hashes() const {
  const size_t of_form = hash_words(words_);
  const size_t of_numbers = hash_words({reinterpret_cast<const uint64_t*>(numbers_.data()), numbers_.size()});
  return {.of_form = of_form, .of_whole = of_form + (31 * of_numbers)};
}

}  // namespace weft::trace
