// A solver for polynomial equations between sizes, guided by the values that the sizes took in a few samples.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "trace/symbol.hpp"

namespace weft::trace {

// A value for each sample.
using Column = std::vector<int64_t>;

// Solving an equation eliminates one unknown, as a polynomial over those that stay free. An equation is ignored if a
// sample contradicts it, or if it has no such solution. Throws if a number overflows.
class SizeEquations {
 public:
  struct Unknown {
    Size symbol;
    Size solution;  // The symbol itself, while it is free.
    // It equals unknown number `origin` divided by `divisor`. An unknown that the caller added is its own origin.
    size_t origin = 0;
    int64_t divisor = 1;
    std::vector<size_t> users{};  // The unknowns whose solutions may mention it.
  };

  // The unknowns are a Graph's symbols from number `first_id` on. Equations must hold whatever the others are.
  SizeEquations(size_t first_id, size_t samples);

  Size add_unknown(const Column& values);
  const std::vector<Unknown>& unknowns() const { return unknowns_; }
  size_t index_of(const Symbol& unknown) const { return unknown.id - first_id_; }

  // Empty if `size` mentions another symbol.
  std::optional<Column> values_of(const Size& size) const;

  // Solves for `preferred` if it can, and otherwise for the newest unknown that it can.
  void equate(const Size& a, const Size& b, const Size& preferred = 0);
  // Returns to the equations that were left unsolved, with the help of products that the samples suggest.
  void solve_the_rest();

  // Substitutes the solutions into `size`, which leaves only free unknowns.
  Size solved(const Size& size) const;

 private:
  bool is_unknown(const Symbol& symbol) const { return symbol.kind == SymbolKind::leaf && symbol.id >= first_id_; }
  std::vector<Size> coefficients_of(const Size& size) const;
  bool holds(const Size& zero) const;
  bool eliminate(const Size& zero, const Size& preferred = 0);
  void assign(size_t index, const Size& solution);
  bool solve_by_products(const Size& zero, bool may_divide);
  void try_product(const Size& unknown, const std::vector<Size>& factors, bool may_divide);
  void make_a_multiple(const std::vector<Size>& candidates, int64_t divisor);

  int64_t first_id_;
  std::vector<Unknown> unknowns_;
  std::vector<std::vector<int64_t>> samples_;  // Each by the symbols' ids.
  std::vector<Size> unsolved_;
};

}  // namespace weft::trace
