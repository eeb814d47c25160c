#include <algorithm>
#include <map>

#include "jit/schedule/footprint.hpp"
#include "jit/schedule/passes.hpp"

namespace weft::jit {
namespace {

// By output and donated input: how many of the output's writes land on elements that were just read from the input.
using OverwriteCounts = std::map<std::pair<BufferId, BufferId>, int32_t>;

bool is_reusable(const Schedule& schedule, const Operand& operand, Role role, BufferKind kind) {
  if (operand.role != role) return false;
  return schedule.buffers[operand.buffer].kind == kind && schedule.buffers[operand.buffer].is_reusable;
}

// The loops that write an update, and nothing that another kernel or a size needs.
std::vector<bool> find_late_kernels(const Schedule& schedule) {
  std::vector<bool> is_late;
  for (const Kernel& kernel : schedule.kernels) {
    bool updates = false;
    bool writes_size = false;
    for (const KernelId reader : kernel.earlier_readers) is_late[reader] = false;
    for (const Operand& operand : kernel.operands) {
      for (const KernelId writer : operand.writers) is_late[writer] = false;
      if (!operand.writes()) continue;
      updates = updates || is_reusable(schedule, operand, Role::write, BufferKind::output);
      writes_size = writes_size || schedule.buffers[operand.buffer].is_source;
    }
    is_late.push_back(kernel.kind == KernelKind::loop && updates && !writes_size);
  }
  return is_late;
}

// Operands are in the order of the body, so each element is read before it is overwritten.
void count_overwrites(const Schedule& schedule, const Kernel& kernel, OverwriteCounts& counts) {
  std::vector<const Operand*> donated;
  for (const Operand& operand : kernel.operands) {
    if (is_reusable(schedule, operand, Role::read, BufferKind::input)) donated.push_back(&operand);
    if (!is_reusable(schedule, operand, Role::write, BufferKind::output)) continue;
    const auto match = std::ranges::find_if(donated, [&](const Operand* read) {
      return read->dtype == operand.dtype &&
             schedule.buffers[read->buffer].bytes == schedule.buffers[operand.buffer].bytes &&
             touches_same_elements(*read, operand, rank(kernel.extents));
    });
    if (match == donated.end()) continue;
    ++counts[{operand.buffer, (*match)->buffer}];
    donated.erase(match);
  }
}

}  // namespace

std::vector<bool> plan_updates(Schedule& schedule) {
  std::vector<bool> is_late = find_late_kernels(schedule);
  std::vector<int32_t> writes(schedule.buffers.size());
  std::vector<int32_t> late_reads(schedule.buffers.size());
  OverwriteCounts counts;
  for (size_t id = 0; id < is_late.size(); ++id) {
    for (const Operand& operand : schedule.kernels[id].operands) {
      if (operand.writes()) ++writes[operand.buffer];
      if (operand.role == Role::read && is_late[id]) ++late_reads[operand.buffer];
    }
    if (is_late[id]) count_overwrites(schedule, schedule.kernels[id], counts);
  }

  // Every write must land on what its own loop has just read, and no late loop may read the input in any other way.
  std::vector<bool> is_paired(schedule.buffers.size());
  for (const auto& [pair, count] : counts) {
    const auto [output, input] = pair;
    if (count != writes[output] || count != late_reads[input] || is_paired[output] || is_paired[input]) continue;
    is_paired[output] = is_paired[input] = true;
    schedule.reuses.push_back({.output = output, .input = input});
  }
  return is_late;
}

}  // namespace weft::jit
