#include "jit/cuda/places.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "trace/symbol.hpp"

namespace weft::jit::cuda {
namespace {

struct Usage {
  int32_t first = kNone;  // These three are rounds.
  int32_t last = kNone;
  int32_t last_write = kNone;
  int64_t element_bytes = 1;
};

std::vector<Usage> find_usage(const Schedule& schedule) {
  std::vector<Usage> usage(schedule.buffers.size());
  const auto note = [&](int32_t round, const Operand& operand) {
    if (operand.buffer == kNone) return;
    Usage& used = usage[operand.buffer];
    if (used.first == kNone) used.first = round;
    used.last = round;
    used.element_bytes = std::max<int64_t>(used.element_bytes, elementSize(operand.dtype));
    if (operand.writes()) used.last_write = round;
  };
  for (int32_t round = 0; round < std::ssize(schedule.kernels); ++round) {
    for (const Strand& strand : schedule.kernels[round].strands) {
      for (const StageId id : strand.stages) {
        for (const Operand& operand : schedule.stages[id].operands) note(round, operand);
      }
    }
  }
  return usage;
}

class PlaceFinder {
 public:
  PlaceFinder(Plan& plan, int32_t input_count) : plan_(plan), schedule_(*plan.schedule), usage_(find_usage(schedule_)) {
    plan_.first_output_base = kFixedBases + input_count;
    plan_.output_count = static_cast<int32_t>(std::ranges::count(schedule_.buffers, BufferKind::output, &Buffer::kind));
    plan_.base_count = plan_.first_output_base + plan_.output_count;
    for (const Reuse& reuse : schedule_.reuses) reused_input_[reuse.output] = schedule_.buffers[reuse.input].index;
  }

  void run() {
    for (BufferId id = 0; id < std::ssize(usage_); ++id) plan_.homes.push_back(settle(id));
    std::ranges::stable_sort(plan_.places, {}, &Place::first_round);
    for (int32_t symbol = 0; symbol < std::ssize(schedule_.symbols); ++symbol) {
      const SymbolSource& source = schedule_.symbols[symbol];
      if (schedule_.buffers[source.buffer].kind == BufferKind::scalars) continue;
      const int32_t round = usage_[source.buffer].last_write + 1;
      plan_.device_symbols.push_back(
          {.symbol = symbol, .base = plan_.homes[source.buffer].base, .element = source.element, .round = round});
      if (round < std::ssize(plan_.rounds)) plan_.rounds[round].follows_count = true;
    }
  }

 private:
  Home settle(BufferId id) {
    const Buffer& buffer = schedule_.buffers[id];
    const Usage& used = usage_[id];
    switch (buffer.kind) {
      case BufferKind::scalars:
      case BufferKind::size: return {};
      case BufferKind::input: return {.base = kFixedBases + buffer.index};
      case BufferKind::output: {
        const auto reuse = reused_input_.find(id);
        plan_.places.push_back(
            {.base = plan_.first_output_base + buffer.index,
             .bytes = buffer.bytes,
             .first_round = used.first == kNone ? static_cast<int32_t>(plan_.rounds.size()) : used.first,
             .last_round = used.last,
             .is_output = true,
             .reused_input = reuse == reused_input_.end() ? kNone : reuse->second});
        return {.base = plan_.places.back().base};
      }
      case BufferKind::temporary: break;
    }
    if (used.first == kNone) return {};
    if (!is_ragged(buffer.bytes)) return append(add_place(used), buffer.bytes);

    // Sizes that do not cancel would make each offset longer than the last.
    constexpr size_t kMostTerms = 8;
    auto [open, is_new] = open_places_.try_emplace({used.first, used.last, used.element_bytes});
    const auto is_full = [](const Size& bytes) {
      return !bytes.is_constant() && bytes.polynomial().terms.size() > kMostTerms;
    };
    if (is_new || is_full(plan_.places[open->second].bytes)) open->second = add_place(used);
    return append(open->second, buffer.bytes);
  }

  bool is_ragged(const Size& bytes) const {
    bool found = false;
    for_each_leaf(bytes, [&](const trace::Symbol& leaf) {
      found = found || schedule_.buffers[schedule_.symbols[leaf.id].buffer].kind != BufferKind::scalars;
    });
    return found;
  }

  size_t add_place(const Usage& used) {
    plan_.places.push_back({.base = plan_.base_count++, .first_round = used.first, .last_round = used.last});
    return plan_.places.size() - 1;
  }

  Home append(size_t place, const Size& bytes) {
    Size& total = plan_.places[place].bytes;
    return {.base = plan_.places[place].base, .offset = std::exchange(total, total + bytes)};
  }

  Plan& plan_;
  const Schedule& schedule_;
  std::vector<Usage> usage_;  // By buffer.
  std::map<BufferId, int32_t> reused_input_;
  std::map<std::tuple<int32_t, int32_t, int64_t>, size_t> open_places_;  // By lifetime and element size.
};

}  // namespace

void find_places(Plan& plan, int32_t input_count) { PlaceFinder(plan, input_count).run(); }

}  // namespace weft::jit::cuda
