#include "jit/schedule/updates.hpp"

#include <algorithm>

#include "jit/schedule/window.hpp"

namespace weft::jit {
namespace {

class UpdatePlanner {
 public:
  explicit UpdatePlanner(Schedule& schedule)
      : schedule_(schedule), writes_(schedule.buffers.size()), late_reads_(schedule.buffers.size()) {}

  std::vector<bool> run() {
    std::vector<bool> is_late = find_late_stages();
    for (size_t id = 0; id < is_late.size(); ++id) {
      if (!is_late[id]) continue;
      for (const Operand& operand : schedule_.stages[id].operands) {
        if (operand.role == Role::read) ++late_reads_[operand.buffer];
      }
    }
    for (size_t id = 0; id < is_late.size(); ++id) {
      if (is_late[id]) pair_up(schedule_.stages[id]);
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
  std::vector<bool> find_late_stages() {
    std::vector<bool> is_late;
    for (const Stage& stage : schedule_.stages) {
      bool updates = false;
      bool checks = false;
      for (const Operand& operand : stage.operands) {
        for (const StageId writer : operand.writers) is_late[writer] = false;
        if (!operand.writes()) continue;
        ++writes_[operand.buffer];
        updates = updates || is_update(operand);
        checks = checks || buffer_of(operand).is_witness;
      }
      is_late.push_back(stage.kind == StageKind::loop && updates && !checks);
    }
    return is_late;
  }

  // Operands are in the order of the body, so each element is read before its place is written.
  void pair_up(const Stage& stage) {
    std::vector<const Operand*> expiring;
    for (const Operand& operand : stage.operands) {
      if (operand.role == Role::read && buffer_of(operand).kind == BufferKind::input &&
          buffer_of(operand).is_reusable && late_reads_[operand.buffer] == 1) {
        expiring.push_back(&operand);
      }
      if (!is_update(operand) || writes_[operand.buffer] != 1) continue;
      const auto match = std::ranges::find_if(expiring, [&](const Operand* read) {
        return read->dtype == operand.dtype && buffer_of(*read).bytes == buffer_of(operand).bytes &&
               touches_same_elements(*read, operand, trace::rank(stage.extents));
      });
      if (match == expiring.end()) continue;
      schedule_.reuses.push_back({.output = operand.buffer, .input = (*match)->buffer});
      expiring.erase(match);
    }
  }

  Schedule& schedule_;
  std::vector<int32_t> writes_;  // These two are by buffer.
  std::vector<int32_t> late_reads_;
};

}  // namespace

std::vector<bool> plan_updates(Schedule& schedule) { return UpdatePlanner(schedule).run(); }

}  // namespace weft::jit
