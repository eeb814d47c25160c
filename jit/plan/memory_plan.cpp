#include "jit/plan/memory_plan.hpp"

#include <algorithm>

#include "jit/schedule/window.hpp"
#include "kernels/memory.hpp"

namespace weft::jit {
namespace {

int64_t padded(int64_t bytes) { return kernels::round_up(std::max<int64_t>(bytes, 1), kernels::kAlignment); }

struct Lifetime {
  BufferId buffer = kNone;
  int64_t bytes = 0;
  int32_t first = 0;
  int32_t last = 0;
};

// Gives each lifetime an offset, and returns the bytes that they need between them.
int64_t pack(std::vector<Lifetime> lifetimes, std::vector<MemoryPlan::Place>& places) {
  std::ranges::stable_sort(lifetimes, {}, &Lifetime::first);
  OffsetAllocator allocator;
  std::multimap<int32_t, const Lifetime*> live;
  for (const Lifetime& next : lifetimes) {
    for (; !live.empty() && live.begin()->first < next.first; live.erase(live.begin())) {
      allocator.release(places[live.begin()->second->buffer].offset, live.begin()->second->bytes);
    }
    places[next.buffer].offset = allocator.allocate(next.bytes);
    live.emplace(next.last, &next);
  }
  return allocator.size();
}

struct Usage {
  const Strand* strand = nullptr;  // Of its first use.
  bool is_local = true;            // To one block of that strand.
  int64_t block_bytes = 0;
  Lifetime in_kernels;
  Lifetime in_stages;
};

// The bytes of `buffer` that one block touches, if those are its own slab of it.
std::optional<int64_t> block_bytes(const Strand& strand, bool is_tiled, const Stage& stage, const Operand& operand,
                                   const Buffer& buffer) {
  if (!operand.access.shifts.empty()) return std::nullopt;
  if (strand.blocks() == 1) return buffer.bytes;
  const int64_t size = elementSize(operand.dtype);
  if (is_tiled) {
    const Shape matrix{strand.units, strand.columns};
    const Operand whole{.access = dense_access(matrix)};
    const bool is_whole = buffer.bytes == trace::numel(matrix) * size && touches_same_elements(operand, whole, 2);
    return is_whole ? std::optional(strand.block_units * strand.block_columns * size) : std::nullopt;
  }
  const std::optional<Window> window = window_of(stage, operand, strand.units);
  const bool is_slab =
      window && window->step * strand.units * size == buffer.bytes && window->low >= 0 && window->high < window->step;
  return is_slab ? std::optional(strand.block_units * window->step * size) : std::nullopt;
}

std::vector<Usage> find_usage(const Schedule& schedule) {
  std::vector<Usage> usage(schedule.buffers.size());
  for (int32_t kernel = 0; kernel < std::ssize(schedule.kernels); ++kernel) {
    for (const Strand& strand : schedule.kernels[kernel].strands) {
      const bool is_tiled = schedule.stages[strand.stages.front()].is_tiled;
      for (int32_t position = 0; position < std::ssize(strand.stages); ++position) {
        const Stage& stage = schedule.stages[strand.stages[position]];
        for (const Operand& operand : stage.operands) {
          if (operand.buffer == kNone || schedule.buffers[operand.buffer].kind != BufferKind::temporary) continue;
          Usage& used = usage[operand.buffer];
          if (used.strand == nullptr)
            used = {.strand = &strand, .in_kernels = {.first = kernel}, .in_stages = {.first = position}};
          used.in_kernels.last = kernel;
          used.in_stages.last = position;
          const std::optional<int64_t> bytes =
              block_bytes(strand, is_tiled, stage, operand, schedule.buffers[operand.buffer]);
          used.is_local = used.is_local && used.strand == &strand && bytes;
          used.block_bytes = bytes.value_or(0);
        }
      }
    }
  }
  return usage;
}

}  // namespace

int64_t OffsetAllocator::allocate(int64_t bytes) {
  bytes = padded(bytes);
  const auto hole = std::ranges::find_if(
      free_, [&](const auto& range) { return range.second - range.first >= bytes || range.second == size_; });
  int64_t offset = size_;
  if (hole != free_.end()) {
    offset = hole->first;
    const int64_t end = hole->second;
    free_.erase(hole);
    if (offset + bytes < end) free_.emplace(offset + bytes, end);
  }
  size_ = std::max(size_, offset + bytes);
  return offset;
}

void OffsetAllocator::release(int64_t offset, int64_t bytes) {
  int64_t end = offset + padded(bytes);
  if (const auto next = free_.find(end); next != free_.end()) {
    end = next->second;
    free_.erase(next);
  }
  const auto after = free_.lower_bound(offset);
  if (after != free_.begin() && std::prev(after)->second == offset) {
    std::prev(after)->second = end;
  } else {
    free_.emplace(offset, end);
  }
}

MemoryPlan plan_memory(const Schedule& schedule) {
  MemoryPlan plan{.places = std::vector<MemoryPlan::Place>(schedule.buffers.size()),
                  .arena_bytes = 0,
                  .scratch_bytes = std::vector<int64_t>(schedule.stages.size())};
  std::vector<Lifetime> in_arena;
  std::map<StageId, std::vector<Lifetime>> in_scratch;  // By a strand's first stage.
  const std::vector<Usage> usage = find_usage(schedule);
  for (BufferId buffer = 0; buffer < std::ssize(usage); ++buffer) {
    const Usage& used = usage[buffer];
    if (used.strand == nullptr) continue;
    plan.places[buffer].is_in_scratch = used.is_local;
    Lifetime& lifetime = used.is_local ? in_scratch[used.strand->stages.front()].emplace_back(used.in_stages)
                                       : in_arena.emplace_back(used.in_kernels);
    lifetime.buffer = buffer;
    lifetime.bytes = used.is_local ? used.block_bytes : schedule.buffers[buffer].bytes;
  }
  plan.arena_bytes = pack(std::move(in_arena), plan.places);
  for (auto& [first_stage, lifetimes] : in_scratch)
    plan.scratch_bytes[first_stage] = pack(std::move(lifetimes), plan.places);
  return plan;
}

}  // namespace weft::jit
