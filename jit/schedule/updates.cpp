#include "jit/schedule/updates.hpp"

#include <algorithm>
#include <map>

#include "jit/schedule/footprint.hpp"

namespace weft::jit {
namespace {

class UpdatePlanner {
 public:
  explicit UpdatePlanner(Schedule& schedule) : schedule_(schedule) {}

  std::vector<bool> run() {
    std::vector<bool> is_late = find_late_kernels();
    std::vector<int32_t> writes(schedule_.buffers.size());
    std::vector<int32_t> late_reads(schedule_.buffers.size());
    for (size_t id = 0; id < is_late.size(); ++id) {
      for (const Operand& operand : schedule_.kernels[id].operands) {
        if (operand.writes()) ++writes[operand.buffer];
        if (operand.role == Role::read && is_late[id]) ++late_reads[operand.buffer];
      }
      if (is_late[id]) count_matches(schedule_.kernels[id]);
    }

    // Each write must land on what its own loop has just read, and no late loop may read anything else there.
    std::vector<bool> is_paired(schedule_.buffers.size());
    for (const auto& [pair, matches] : matches_) {
      const auto [output, input] = pair;
      if (matches != writes[output] || matches != late_reads[input] || is_paired[output] || is_paired[input]) continue;
      is_paired[output] = is_paired[input] = true;
      schedule_.reuses.push_back({.output = output, .input = input});
    }
    return is_late;
  }

 private:
  const Buffer& buffer_of(const Operand& operand) const { return schedule_.buffers[operand.buffer]; }

  bool is_update(const Operand& operand) const {
    return operand.role == Role::write && buffer_of(operand).kind == BufferKind::output &&
           buffer_of(operand).is_reusable;
  }

  // Loops that write an update, and nothing that is needed sooner.
  std::vector<bool> find_late_kernels() const {
    std::vector<bool> is_late;
    for (const Kernel& kernel : schedule_.kernels) {
      bool updates = false;
      bool is_awaited = false;
      for (const Operand& operand : kernel.operands) {
        for (const KernelId writer : operand.writers) is_late[writer] = false;
        if (!operand.writes()) continue;
        updates = updates || is_update(operand);
        is_awaited = is_awaited || buffer_of(operand).is_source;
      }
      is_late.push_back(kernel.kind == KernelKind::loop && updates && !is_awaited);
    }
    return is_late;
  }

  // Operands are in the order of the body, so each element is read before its place is written.
  void count_matches(const Kernel& kernel) {
    std::vector<const Operand*> donated;
    for (const Operand& operand : kernel.operands) {
      if (operand.role == Role::read && buffer_of(operand).kind == BufferKind::input &&
          buffer_of(operand).is_reusable) {
        donated.push_back(&operand);
      }
      if (!is_update(operand)) continue;
      const auto match = std::ranges::find_if(donated, [&](const Operand* read) {
        return read->dtype == operand.dtype && buffer_of(*read).bytes == buffer_of(operand).bytes &&
               touches_same_elements(*read, operand, trace::rank(kernel.extents));
      });
      if (match == donated.end()) continue;
      ++matches_[{operand.buffer, (*match)->buffer}];
      donated.erase(match);
    }
  }

  Schedule& schedule_;
  std::map<std::pair<BufferId, BufferId>, int32_t> matches_;  // By output and input.
};

}  // namespace

std::vector<bool> plan_updates(Schedule& schedule) { return UpdatePlanner(schedule).run(); }

}  // namespace weft::jit
