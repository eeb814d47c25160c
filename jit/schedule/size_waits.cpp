#include "jit/schedule/passes.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <queue>

#include "jit/schedule/free_symbols.hpp"
#include "jit/schedule/library_kernel.hpp"

namespace weft::jit {
namespace {

void add_waits(Program& program) {
  std::vector<Term>& terms = program.terms;
  std::map<BufferId, std::vector<TermId>> writes;
  for (TermId id = 0; id < std::ssize(terms); ++id) {
    const BufferId buffer = terms[id].location.buffer;
    if (terms[id].writes() && program.buffers[buffer].is_source) writes[buffer].push_back(id);
  }

  for (Term& term : terms) {
    const auto wait_for = [&](TermId write) {
      if (std::ranges::find(term.dependencies, write) == term.dependencies.end()) term.dependencies.push_back(write);
    };
    FreeSymbols symbols(program.buffers, program.symbols);
    symbols.add(term.domain);
    symbols.add(term.location.buffer, term.location.access);
    symbols.add({term.indexed_extent, term.indexed_stride});
    if (term.library) symbols.add(term.library->sizes());
    for (const BufferId source : symbols.sources()) std::ranges::for_each(writes.at(source), wait_for);
    // Clustering sees only the rematerialized terms that a loop uses directly, so those inherit dependencies.
    if (!term.is_rematerialized()) continue;
    for (const TermId operand : term.operands) std::ranges::for_each(terms[operand].dependencies, wait_for);
  }
}

// A topological sort that stays as close to program order as it can.
std::vector<TermId> order_terms(const std::vector<Term>& terms) {
  std::vector<size_t> waits(terms.size());
  std::vector<SmallVector<TermId, 2>> users(terms.size());
  std::priority_queue<TermId, std::vector<TermId>, std::greater<>> ready;
  for (TermId id = 0; id < std::ssize(terms); ++id) {
    for (const TermId operand : terms[id].operands) users[operand].push_back(id);
    for (const TermId write : terms[id].dependencies) users[write].push_back(id);
    waits[id] = terms[id].operands.size() + terms[id].dependencies.size();
    if (waits[id] == 0) ready.push(id);
  }
  std::vector<TermId> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const TermId user : users[order.back()]) {
      if (--waits[user] == 0) ready.push(user);
    }
  }
  WEFT_CHECK(order.size() == terms.size(), "compile: a size depends on work that needs that size");
  return order;
}

}  // namespace

void wait_for_sizes(Program& program) {
  const auto is_computed = [&](const SymbolSource& symbol) { return program.buffers[symbol.buffer].is_source; };
  if (std::ranges::none_of(program.symbols, is_computed)) return;
  add_waits(program);

  std::vector<Term> sorted;
  sorted.reserve(program.terms.size());
  std::vector<TermId> new_id(program.terms.size());
  for (const TermId id : order_terms(program.terms)) {
    new_id[id] = static_cast<TermId>(sorted.size());
    Term& term = sorted.emplace_back(std::move(program.terms[id]));
    for (TermId& operand : term.operands) operand = new_id[operand];
    for (TermId& write : term.dependencies) write = new_id[write];
  }
  program.terms = std::move(sorted);
}

}  // namespace weft::jit
