#include "jit/schedule/passes.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <utility>

namespace weft::jit {
namespace {

// What it takes to compute a value again: one load of an input, at most, and some arithmetic.
struct Recipe {
  TermId load = kNone;
  int cost = 0;
};

bool is_worth_recomputing(const Term& term, const Target& target) {
  return term.kind == TermKind::compute &&
         size_hint(trace::numel(term.domain)) >= target.fusion.fewest_recomputed_elements;
}

class Recomputer {
 public:
  Recomputer(const Program& program, const Target& target)
      : program_(program),
        target_(target),
        level_(assign_levels(program.terms)),
        recipes_(level_.size()),
        moved_(level_.size()) {}

  std::vector<Term> run() && {
    for (TermId id = 0; id < std::ssize(level_); ++id) {
      recipes_[id] = recipe_for(id);
      moved_[id] = add(id, level_[id]);
    }
    return std::move(terms_);
  }

 private:
  std::optional<Recipe> recipe_for(TermId id) const {
    const Term& term = program_.terms[id];
    if (term.is_uniform) return Recipe();
    if (term.kind == TermKind::load && program_.buffers[term.location.buffer].kind == BufferKind::input)
      return Recipe{.load = id};
    if (term.kind != TermKind::compute) return std::nullopt;
    Recipe recipe{.cost = std::max(info(term.op).cost, 1)};
    for (const TermId operand : term.operands) {
      const std::optional<Recipe>& part = recipes_[operand];
      if (!part || (part->load != kNone && recipe.load != kNone && part->load != recipe.load)) return std::nullopt;
      recipe = {.load = std::max(recipe.load, part->load), .cost = recipe.cost + part->cost};
    }
    return recipe.cost <= info(trace::ScalarOp::sqrt).cost + target_.fusion.spare_recomputed_ops ? std::optional(recipe)
                                                                                                 : std::nullopt;
  }

  // Appends a term, for use at `level`. The limit on a recipe's cost bounds the recursion.
  TermId add(TermId id, int32_t level) {
    Term term = program_.terms[id];
    for (TermId& write : term.dependencies) write = moved_[write];
    for (TermId& operand : term.operands)
      operand = is_recomputed(operand, level) ? copy_of(operand, level) : moved_[operand];
    terms_.push_back(std::move(term));
    return static_cast<TermId>(terms_.size()) - 1;
  }

  bool is_recomputed(TermId id, int32_t level) const {
    const Term& term = program_.terms[id];
    return recipes_[id] && !term.is_rematerialized() && level_[id] < level && is_worth_recomputing(term, target_);
  }

  TermId copy_of(TermId id, int32_t level) {
    const auto [copy, is_new] = copies_.try_emplace({id, level});
    if (is_new) copy->second = add(id, level);
    return copy->second;
  }

  const Program& program_;
  const Target& target_;
  std::vector<int32_t> level_;  // These three are by the program's terms.
  std::vector<std::optional<Recipe>> recipes_;
  std::vector<TermId> moved_;
  std::map<std::pair<TermId, int32_t>, TermId> copies_;
  std::vector<Term> terms_;
};

}  // namespace

std::vector<int32_t> assign_levels(const std::vector<Term>& terms) {
  std::vector<int32_t> level(terms.size());
  for (size_t id = 0; id < terms.size(); ++id) {
    for (const TermId operand : terms[id].operands) level[id] = std::max(level[id], level[operand]);
    for (const TermId write : terms[id].dependencies) level[id] = std::max(level[id], level[write] + 1);
  }
  std::vector<int32_t> first_use(terms.size(), std::numeric_limits<int32_t>::max());
  for (size_t id = terms.size(); id-- > 0;) {
    if (terms[id].kind == TermKind::compute || terms[id].kind == TermKind::gather) level[id] = first_use[id];
    for (const TermId operand : terms[id].operands) first_use[operand] = std::min(first_use[operand], level[id]);
  }
  return level;
}

void recompute_cheap_values(Program& program, const Target& target) {
  const auto is_counted = [&](const SymbolSource& symbol) {
    return program.buffers[symbol.buffer].kind == BufferKind::output;
  };
  const auto is_large = [&](const Term& term) { return is_worth_recomputing(term, target); };
  if (std::ranges::any_of(program.symbols, is_counted) && std::ranges::any_of(program.terms, is_large))
    program.terms = Recomputer(program, target).run();
}

}  // namespace weft::jit
