#include "jit/schedule/size_waits.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <queue>

#include "jit/schedule/library_kernel.hpp"
#include "jit/schedule/mentions.hpp"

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
      if (std::ranges::find(term.after, write) == term.after.end()) term.after.push_back(write);
    };
    Mentions mentions(program.buffers, program.symbols);
    mentions.add(term.domain);
    mentions.add(term.location.buffer, term.location.access);
    mentions.add({term.indexed_extent, term.indexed_stride});
    if (term.library) mentions.add(term.library->sizes());
    for (const BufferId source : mentions.sources()) std::ranges::for_each(writes.at(source), wait_for);
    // A loop looks for dependencies only in the floating terms that it uses directly.
    if (!term.is_rematerialized()) continue;
    for (const TermId operand : term.operands) std::ranges::for_each(terms[operand].after, wait_for);
  }
}

// Program order, except that a term is put off until all that it needs has gone before.
std::vector<TermId> order_terms(const std::vector<Term>& terms) {
  std::vector<size_t> waits(terms.size());
  std::vector<SmallVector<TermId, 2>> users(terms.size());
  std::priority_queue<TermId, std::vector<TermId>, std::greater<>> ready;
  for (TermId id = 0; id < std::ssize(terms); ++id) {
    for (const TermId operand : terms[id].operands) users[operand].push_back(id);
    for (const TermId write : terms[id].after) users[write].push_back(id);
    waits[id] = terms[id].operands.size() + terms[id].after.size();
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
    for (TermId& write : term.after) write = new_id[write];
  }
  program.terms = std::move(sorted);
}

}  // namespace weft::jit
