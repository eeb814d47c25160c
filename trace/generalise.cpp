#include "trace/generalise.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <cstdlib>
#include <map>
#include <unordered_map>

#include "trace/shape_rules.hpp"
#include "trace/size_equations.hpp"
#include "weft/error.hpp"

namespace weft::trace {
namespace {

template <class T>
using ByColumn = std::unordered_map<Column, T, boost::hash<Column>>;

bool varies(const Column& values) { return std::ranges::adjacent_find(values, std::not_equal_to()) != values.end(); }

Column negated(Column values) {
  for (int64_t& value : values) value = -value;
  return values;
}

// Subtracts the first value, so that columns which differ by a constant compare equal.
Column changes_in(Column values) {
  const int64_t first = values.front();
  for (int64_t& value : values) value -= first;
  return values;
}

int64_t mean_of(const Column& values) {
  double sum = 0;
  for (const int64_t value : values) sum += static_cast<double>(value);
  return static_cast<int64_t>(sum / static_cast<double>(values.size()));
}

// A piece, slice or region whose start is a scalar.
struct Part {
  size_t scalar = 0;
  Size length;
  int32_t step = 1;
  Size extent;  // Of the dim that it lies in.

  Size span() const { return length * std::abs(step); }
};

std::vector<Part> parts_of(const Graph& graph) {
  std::vector<Part> parts;
  for (const GraphNode& node : graph.nodes) {
    const auto operand = [&](size_t i) -> const GraphNode& { return graph[node.operands[i]]; };
    const auto add = [&](int64_t scalar, const GraphNode& part, const GraphNode& whole) {
      if (scalar < 0) return;
      parts.push_back({.scalar = static_cast<size_t>(scalar),
                       .length = part.shape[node.op.dim],
                       .step = node.op.step,
                       .extent = whole.shape[node.op.dim]});
    };
    const auto scalar_at = [&](size_t i) {
      return operand(i).op.primitive == Primitive::scalar ? operand(i).op.position() : -1;
    };
    switch (node.op.primitive) {
      case Primitive::piece: add(node.start_argument, node, operand(0)); break;
      case Primitive::slice: add(scalar_at(1), node, operand(0)); break;
      case Primitive::overwrite: add(scalar_at(2), operand(1), node); break;
      case Primitive::regions:
        for (size_t i = 0; i < node.operands.size(); i += 2) add(scalar_at(i + 1), operand(i), node);
        break;
      default: break;
    }
  }
  return parts;
}

class Generaliser {
 public:
  Generaliser(const Key& key, std::span<const Sample> samples)
      : key_(key), samples_(samples), equations_(key.hints().size(), samples.size()) {}

  SizePattern find_pattern() {
    pattern_.scalar_count = samples_.back().scalars.size();
    std::vector<Size> numbers;
    for (size_t i = 0; i < key_.numbers().size(); ++i) {
      const int32_t size = size_at({.position = i});
      pattern_.size_of_number.push_back(size);
      numbers.push_back(pattern_.sizes[size]);
    }
    const Graph draft = key_.decode(samples_.back().scalars, numbers, samples_.back().hints);

    anchor_parts(parts_of(draft));
    for_each_agreement(draft, [&](const Agreement& agreement) {
      if (!agreement.holds()) equations_.equate(agreement.given, agreement.needed);
    });
    equations_.solve_the_rest();

    turn_unknowns_into_symbols();
    for (size_t i = 0; i < key_.hints().size(); ++i)
      pattern_.hints.push_back(mean_of(column([&](const Sample& sample) { return sample.hints[i]; })));
    return std::move(pattern_);
  }

 private:
  // An offset along a dim that is a known function of the sizes, and the length of the part that ends there.
  struct Boundary {
    Size offset;
    int64_t first_value = 0;
    Size length = 0;
  };
  using Boundaries = ByColumn<Boundary>;  // Keyed by changes_in() of their offsets.

  template <class Read>
  Column column(const Read& read) const {
    Column values;
    values.reserve(samples_.size());
    for (const Sample& sample : samples_) values.push_back(static_cast<int64_t>(read(sample)));
    return values;
  }

  Column column_of_scalar(size_t scalar) const {
    return column([&](const Sample& sample) { return sample.scalars[scalar]; });
  }

  // The index in `pattern_.sizes` of the value that `reading` selects, which is added if it is new.
  int32_t size_at(const SizePattern::Reading& reading) {
    const Column values = reading.is_scalar
                              ? column_of_scalar(reading.position)
                              : column([&](const Sample& sample) { return sample.numbers[reading.position]; });
    const auto [slot, is_new] = size_of_column_.try_emplace(values, std::ssize(pattern_.sizes));
    if (is_new) pattern_.sizes.push_back(varies(values) ? varying_size(values, reading) : values.front());
    return slot->second;
  }

  // A coefficient may be negative, but a symbol may not.
  Size varying_size(const Column& values, SizePattern::Reading reading) {
    reading.divisor = std::ranges::max(values) > 0 ? 1 : -1;
    const auto [slot, is_new] = unknown_of_column_.try_emplace(reading.divisor == 1 ? values : negated(values));
    if (is_new) {
      slot->second = equations_.add_unknown(slot->first);
      readings_.push_back(reading);
    }
    return slot->second * reading.divisor;
  }

  // No shape rule constrains a start, but fusion needs to know that one part begins where another ends. So this works
  // inwards from both ends of each dim. A start that it never reaches, such as a minibatch's, stays an argument.
  void anchor_parts(std::vector<Part> parts) {
    std::ranges::stable_sort(parts, {}, [&](const Part& part) { return mean_of(column_of_scalar(part.scalar)); });
    std::map<std::optional<Column>, Boundaries> dims;
    size_t count = 0;
    while (parts.size() != count) {
      count = parts.size();
      std::vector<Part> unanchored;
      for (const Part& part : parts) {
        const auto [dim, is_new] = dims.try_emplace(equations_.values_of(part.extent));
        if (is_new) {
          meet(dim->second, 0, 0);
          meet(dim->second, part.extent, 0);
        }
        if (!anchor(part, dim->second)) unanchored.push_back(part);
      }
      parts.assign(unanchored.rbegin(), unanchored.rend());
    }
  }

  bool anchor(const Part& part, Boundaries& boundaries) {
    const Column starts = column_of_scalar(part.scalar);
    std::optional<Column> ends = equations_.values_of(part.span());
    if (ends) std::ranges::transform(*ends, starts, ends->begin(), std::plus());
    const bool is_explained = unknown_of_column_.contains(starts) || boundaries.contains(changes_in(starts)) ||
                              (ends && boundaries.contains(changes_in(*ends)));
    if (!is_explained) return false;

    Size start = starts.front();
    if (varies(starts)) {
      const int32_t size = size_at({.is_scalar = true, .position = part.scalar});
      pattern_.starts.push_back({.scalar = part.scalar, .size = size});
      start = pattern_.sizes[size];
    }
    meet(boundaries, start, 0);
    meet(boundaries, start + part.span(), part.length);
    return true;
  }

  // Equates `offset` with the boundary that is at a constant distance in every sample, or else adds a new boundary. It
  // solves for lengths as differences of starts, since starts as sums of lengths would grow with the number of parts.
  void meet(Boundaries& boundaries, const Size& offset, const Size& length) {
    const std::optional<Column> values = equations_.values_of(offset);
    if (!values) return;
    const auto [slot, is_new] = boundaries.try_emplace(
        changes_in(*values), Boundary{.offset = offset, .first_value = values->front(), .length = length});
    if (is_new) return;
    const Boundary& met = slot->second;
    equations_.equate(offset - values->front(), met.offset - met.first_value,
                      length.is_constant() ? met.length : length);
  }

  void turn_unknowns_into_symbols() {
    const std::vector<SizeEquations::Unknown>& unknowns = equations_.unknowns();
    std::vector<Size> symbol_of(unknowns.size());
    for (size_t i = 0; i < unknowns.size(); ++i) {
      const SizeEquations::Unknown& unknown = unknowns[i];
      if (unknown.solution != unknown.symbol) continue;
      const int64_t id = std::ssize(key_.hints()) + std::ssize(pattern_.symbols);
      symbol_of[i] =
          graph_symbol(id, Size::kLargest, mean_of(equations_.values_of(unknown.symbol).value_or(Column{0})));
      pattern_.symbols.push_back(symbol_of[i]);
      pattern_.readings.push_back(readings_[unknown.origin]);
      pattern_.readings.back().divisor *= unknown.divisor;
    }
    for (Size& size : pattern_.sizes) {
      size =
          substitute(equations_.solved(size), [&](const Symbol& leaf) { return symbol_of[equations_.index_of(leaf)]; });
    }
  }

  const Key& key_;
  std::span<const Sample> samples_;
  SizeEquations equations_;
  SizePattern pattern_;  // Its sizes mention the unknowns, until the end.
  ByColumn<int32_t> size_of_column_;
  ByColumn<Size> unknown_of_column_;
  std::vector<SizePattern::Reading> readings_;  // By unknown.
};

}  // namespace

std::optional<SizePattern> generalise(const Key& key, std::span<const Sample> samples) {
  try {
    SizePattern pattern = Generaliser(key, samples).find_pattern();
    const bool matches_all = std::ranges::all_of(samples, [&](const Sample& sample) {
      std::vector<uint64_t> scalars = sample.scalars;
      return pattern.match(sample.numbers, scalars);
    });
    if (matches_all && is_well_formed(pattern.graph(key, samples.back().scalars))) return pattern;
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // A guess at a product overflowed.
  }
}

}  // namespace weft::trace
