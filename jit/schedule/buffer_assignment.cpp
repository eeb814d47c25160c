#include "jit/schedule/buffer_assignment.hpp"

#include <algorithm>

namespace weft::jit {
namespace {

// Returns the last launch that writes each buffer.
std::vector<int32_t> find_uses(const Schedule& schedule, std::vector<BufferUse>& uses) {
  std::vector<int32_t> last_writes(uses.size(), kNone);
  const auto launch_count = static_cast<int32_t>(schedule.launches.size());
  const auto note = [&](int32_t launch, const Operand& operand) {
    if (operand.buffer == kNone) return;
    BufferUse& use = uses[operand.buffer];
    if (!use.is_used()) use.live.first = launch;
    // A loop invariant must last until the next iteration.
    use.live.last = schedule.buffers[operand.buffer].is_invariant ? launch_count - 1 : launch;
    use.element_bytes = std::max<int64_t>(use.element_bytes, elementSize(operand.dtype));
    if (operand.writes()) last_writes[operand.buffer] = launch;
  };
  for (int32_t launch = 0; launch < launch_count; ++launch) {
    for (const FusionGroup& group : schedule.launches[launch].groups) {
      for (const KernelId id : group.kernels) {
        for (const Operand& operand : schedule.kernels[id].operands) note(launch, operand);
      }
    }
  }
  return last_writes;
}

}  // namespace

BufferAssignment assign_buffers(const Schedule& schedule, int32_t fixed_bases, int32_t input_count) {
  BufferAssignment result;
  result.uses.resize(schedule.buffers.size());
  const std::vector<int32_t> last_writes = find_uses(schedule, result.uses);
  result.first_output_base = fixed_bases + input_count;
  result.output_count = static_cast<int32_t>(std::ranges::count(schedule.buffers, BufferKind::output, &Buffer::kind));
  result.base_count = result.first_output_base + result.output_count;

  result.allocations.resize(result.output_count);
  for (size_t id = 0; id < schedule.buffers.size(); ++id) {
    const Buffer& buffer = schedule.buffers[id];
    BufferUse& use = result.uses[id];
    if (buffer.kind == BufferKind::input) use.base = fixed_bases + buffer.index;
    if (buffer.kind != BufferKind::output) continue;
    use.base = result.first_output_base + buffer.index;
    const LiveRange live =
        use.is_used() ? use.live : LiveRange{.first = static_cast<int32_t>(schedule.launches.size())};
    result.allocations[buffer.index] = {.base = use.base, .bytes = buffer.bytes, .live = live, .is_output = true};
  }
  for (const Reuse& reuse : schedule.reuses)
    result.allocations[schedule.buffers[reuse.output].index].reused_input = schedule.buffers[reuse.input].index;

  for (int32_t symbol = 0; const SymbolSource& source : schedule.symbols) {
    result.symbol_reads.push_back({.symbol = symbol++,
                                   .base = result.uses[source.buffer].base,
                                   .element = source.element,
                                   .launch = last_writes[source.buffer] + 1});
  }
  return result;
}

}  // namespace weft::jit
