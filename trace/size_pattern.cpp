#include "trace/size_pattern.hpp"

#include "weft/error.hpp"

namespace weft::trace {
namespace {

using Numbers = SmallVector<int64_t, 32>;

void replace_starts(Graph& graph, const std::vector<const Size*>& start_of_scalar) {
  for (GraphNode& node : graph.nodes) {
    const bool is_scalar = node.op.primitive == Primitive::scalar;
    const int64_t scalar = is_scalar ? node.op.position() : node.start_argument;
    if (scalar < 0 || start_of_scalar[scalar] == nullptr) continue;
    // A match shows that the scalar has this value, so the node is right for all its users.
    if (is_scalar) node.op = {.primitive = Primitive::size, .dtype = kInt64};
    node.amount = *start_of_scalar[scalar];
    node.start_argument = -1;
  }
}

}  // namespace

Sample sample_of(const Key& key, std::span<const uint64_t> scalars) {
  return {.numbers = key.numbers(), .hints = key.hints(), .scalars = {scalars.begin(), scalars.end()}};
}

bool SizePattern::match(std::span<const int64_t> numbers, std::vector<uint64_t>& scalars) const {
  Numbers arguments(hints.size());
  for (const auto& [is_scalar, position, divisor] : readings) {
    arguments.push_back((is_scalar ? static_cast<int64_t>(scalars[position]) : numbers[position]) / divisor);
    if (arguments.back() < 0) return false;
  }

  Numbers values;
  try {
    for (const Size& size : sizes) values.push_back(value_at(size, arguments));
  } catch (const Error&) {
    return false;  // It overflowed, which no number of a key does.
  }
  int64_t differences = 0;
  for (size_t i = 0; i < numbers.size(); ++i) differences |= numbers[i] ^ values[size_of_number[i]];
  for (const Start& start : starts) differences |= static_cast<int64_t>(scalars[start.scalar]) ^ values[start.size];
  if (differences != 0) return false;

  scalars.insert(scalars.end(), arguments.begin() + hints.size(), arguments.end());
  return true;
}

Graph SizePattern::graph(const Key& key, std::span<const uint64_t> scalars) const {
  std::vector<Size> numbers;
  numbers.reserve(size_of_number.size());
  for (const int32_t size : size_of_number) numbers.push_back(sizes[size]);
  Graph graph = key.decode(scalars, numbers, hints);
  for (size_t i = 0; i < symbols.size(); ++i)
    graph.symbols.push_back({.size = symbols[i], .element = static_cast<int64_t>(scalar_count + i)});

  std::vector<const Size*> start_of_scalar(scalar_count);
  for (const Start& start : starts) start_of_scalar[start.scalar] = &sizes[start.size];
  replace_starts(graph, start_of_scalar);
  return graph;
}

void SizePattern::take_as_hint(std::span<const uint64_t> scalars) {
  const int64_t first_id = std::ssize(hints);
  for (int64_t i = 0; i < std::ssize(symbols); ++i)
    symbols[i] = graph_symbol(first_id + i, Size::kLargest, static_cast<int64_t>(scalars[scalar_count + i]));
  for (Size& size : sizes) size = substitute(size, [&](const Symbol& leaf) { return symbols[leaf.id - first_id]; });
}

}  // namespace weft::trace
