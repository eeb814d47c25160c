#include "jit/cuda/addresses.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "jit/tuning/cuda.hpp"
#include "trace/symbol.hpp"

namespace weft::jit::cuda {
namespace {

// Whether it depends on a size that only the device knows.
bool is_ragged(const Schedule& schedule, const Size& bytes) {
  bool found = false;
  for_each_leaf(bytes, [&](const trace::Symbol& leaf) {
    found = found || schedule.buffers[schedule.symbols[leaf.id].buffer].kind != BufferKind::scalars;
  });
  return found;
}

// Memory is taken for a size's bound. The ragged pieces of one tensor add up to it, so together they have a bound that
// is as small as each one's own. So ragged temporaries with the same live range lie end to end, in one allocation.
void place_temporaries(Plan& plan) {
  const Schedule& schedule = *plan.schedule;
  BufferAssignment& buffers = plan.buffers;
  const auto is_full = [](const Size& bytes) {
    return !bytes.is_constant() && bytes.polynomial().terms.size() > tuning::kMostTermsInSharedSize;
  };
  std::map<std::tuple<int32_t, int32_t, int64_t>, size_t> open;  // Allocations, by live range and element size.
  for (size_t id = 0; id < schedule.buffers.size(); ++id) {
    const Buffer& buffer = schedule.buffers[id];
    const BufferUse& use = buffers.uses[id];
    Address& address = plan.addresses.emplace_back(Address{.base = use.base});
    if (buffer.kind != BufferKind::temporary || !use.is_used()) continue;
    if (!is_ragged(schedule, buffer.bytes)) {
      address.base = buffers.add_allocation(buffer.bytes, use.live).base;
      continue;
    }
    const auto [entry, is_new] = open.try_emplace({use.live.first, use.live.last, use.element_bytes});
    if (is_new || is_full(buffers.allocations[entry->second].bytes)) {
      entry->second = buffers.allocations.size();
      buffers.add_allocation(0, use.live);
    }
    Allocation& shared = buffers.allocations[entry->second];
    address = {.base = shared.base, .offset = std::exchange(shared.bytes, shared.bytes + buffer.bytes)};
  }
}

}  // namespace

void find_places(Plan& plan, int32_t input_count) {
  plan.buffers = assign_buffers(*plan.schedule, kFixedBases, input_count);
  place_temporaries(plan);
  std::ranges::stable_sort(plan.buffers.allocations, {}, [](const Allocation& each) { return each.live.first; });
  std::erase_if(plan.buffers.symbol_reads, [](const SymbolRead& read) { return read.base == kNone; });
  for (const SymbolRead& read : plan.buffers.symbol_reads) {
    if (read.launch < std::ssize(plan.regions)) plan.regions[read.launch].follows_count = true;
  }
}

}  // namespace weft::jit::cuda
