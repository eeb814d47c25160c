#include "jit/ir/register_allocation.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "jit/tuning/codegen.hpp"

namespace weft::jit {
namespace {

constexpr int32_t kNever = std::numeric_limits<int32_t>::max();
constexpr int kNoRegister = -1;

// Enough for three operands and a result.
constexpr int kMinSharedRegisters = 4;

using RegisterSet = uint32_t;

constexpr RegisterSet only(int reg) { return RegisterSet{1} << reg; }

bool is_pooled(VectorOp op) { return op == VectorOp::constant || op == VectorOp::lane_numbers; }

// A rough execution frequency, which weights the cost of a memory access in a block.
int32_t weight(BlockKind kind) {
  switch (kind) {
    case BlockKind::columns: return 8;
    case BlockKind::row: return 1;
    case BlockKind::entry:
    case BlockKind::tail:
    case BlockKind::exit: break;
  }
  return 0;
}

struct Value {
  VectorLocation memory;  // Its spill slot or pool entry, once it has one.
  int32_t block = 0;
  int32_t weight = 0;
  int32_t next_use = kNever;  // A position in the current block.
  int reg = kNoRegister;
  bool crosses_blocks = false;
  bool is_pinned = false;
};

// For one instruction, the position in its block at which each value is next read.
struct NextUses {
  std::array<int32_t, 3> operands;
  int32_t result;
};

class Allocator {
 public:
  Allocator(const VectorProgram& program, const VectorTarget& target)
      : program_(program), target_(target), values_(program.code.size()), next_uses_(program.code.size()) {
    allocation_.steps.reserve(program.code.size() * 3 / 2);
  }

  RegisterAllocation run() && {
    find_crossing_values();
    int pressure = 0;
    for (const Block& block : program_.blocks) {
      const int block_pressure = find_next_uses(block);
      if (weight(block.kind) > 0) pressure = std::max(pressure, block_pressure);
    }
    // One register beyond the blocks' own needs is kept for operands that come from memory.
    pin_hottest(target_.registers - std::max(pressure + 1, kMinSharedRegisters));

    for (const Block& block : program_.blocks) {
      for (position_ = 0; position_ < std::ssize(block.instructions); ++position_) {
        allocate(block.instructions[position_]);
      }
      allocation_.block_ends.push_back(allocation_.steps.size());
    }
    return std::move(allocation_);
  }

 private:
  int32_t result_of(int32_t instruction) const {
    const int32_t variable = program_.code[instruction].variable;
    return variable == kNoValue ? instruction : variable;
  }

  void find_crossing_values() {
    for (int32_t block = 0; block < std::ssize(program_.blocks); ++block) {
      const int32_t block_weight = weight(program_.blocks[block].kind);
      for (const int32_t id : program_.blocks[block].instructions) {
        const VectorInstruction& instruction = program_.code[id];
        values_[id].block = block;
        values_[id].crosses_blocks = is_pooled(instruction.op);
        // A variable in memory would put a store and a load on the loop's critical path.
        if (instruction.variable != kNoValue) values_[instruction.variable].weight += 16 * block_weight;
        for (const int32_t operand : instruction.operands) {
          if (operand == kNoValue) continue;
          values_[operand].weight += block_weight;
          if (values_[operand].block != block) values_[operand].crosses_blocks = true;
        }
      }
    }
  }

  // Returns the most values of the block's own that are live at once.
  int find_next_uses(const Block& block) {
    int live = 0;
    int most = 0;
    for (auto position = static_cast<int32_t>(block.instructions.size()); position-- > 0;) {
      const int32_t id = block.instructions[position];
      const auto& operands = program_.code[id].operands;
      Value& result = values_[result_of(id)];
      next_uses_[id].result = std::exchange(result.next_use, kNever);
      if (!result.crosses_blocks && next_uses_[id].result != kNever) --live;
      for (size_t i = 0; i < operands.size(); ++i) {
        if (operands[i] != kNoValue) next_uses_[id].operands[i] = values_[operands[i]].next_use;
      }
      for (const int32_t operand : operands) {
        if (operand == kNoValue) continue;
        Value& value = values_[operand];
        if (std::exchange(value.next_use, position) == kNever && !value.crosses_blocks) ++live;
      }
      most = std::max(most, live);
    }
    for (const int32_t id : block.instructions) {
      for (const int32_t operand : program_.code[id].operands) {
        if (operand != kNoValue) values_[operand].next_use = kNever;
      }
    }
    return most;
  }

  void pin_hottest(int spare_registers) {
    std::vector<int32_t> candidates;
    for (int32_t id = 0; id < std::ssize(values_); ++id) {
      if (values_[id].crosses_blocks && values_[id].weight > 0) candidates.push_back(id);
    }
    const int count = std::clamp(spare_registers, 0, static_cast<int>(candidates.size()));
    std::partial_sort(candidates.begin(), candidates.begin() + count, candidates.end(), [&](int32_t a, int32_t b) {
      return std::pair(values_[a].weight, b) > std::pair(values_[b].weight, a);
    });
    for (int i = 0; i < count; ++i) {
      values_[candidates[i]].is_pinned = true;
      values_[candidates[i]].reg = target_.registers - 1 - i;
    }
    shared_count_ = target_.registers - count;
    free_ = ~RegisterSet{0} >> (32 - shared_count_);
  }

  static VectorLocation in_register(int reg) { return {.storage = Storage::vector_register, .index = reg}; }

  void move(VectorLocation to, VectorLocation from) { allocation_.steps.push_back({.result = to, .operands = {from}}); }

  VectorLocation new_frame_slot() { return {.storage = Storage::frame, .index = allocation_.frame_slots++}; }

  VectorLocation spill_slot() {
    if (free_slots_.empty()) return new_frame_slot();
    const VectorLocation slot = free_slots_.back();
    free_slots_.pop_back();
    return slot;
  }

  void release_register(Value& value) {
    if (value.is_pinned || value.reg == kNoRegister) return;
    free_ |= only(std::exchange(value.reg, kNoRegister));
  }

  void release_slot_if_dead(Value& value) {
    if (value.next_use != kNever || value.crosses_blocks || value.memory.storage != Storage::frame) return;
    free_slots_.push_back(std::exchange(value.memory, {}));
  }

  // Of the values in shared registers outside `kept`, the one that is needed last.
  Value& furthest(RegisterSet kept) {
    Value* found = occupants_[std::countr_one(kept)];
    for (int reg = 0; reg < shared_count_; ++reg) {
      if ((kept & only(reg)) == 0 && occupants_[reg]->next_use > found->next_use) found = occupants_[reg];
    }
    return *found;
  }

  void take_register(Value& value, RegisterSet kept, RegisterSet preferred = 0) {
    if (free_ == 0) {
      Value& victim = furthest(kept);
      if (victim.memory.storage == Storage::none) {
        victim.memory = spill_slot();
        move(victim.memory, in_register(victim.reg));
      }
      release_register(victim);
    }
    value.reg = std::countr_zero((free_ & preferred) != 0 ? free_ & preferred : free_);
    free_ &= ~only(value.reg);
    occupants_[value.reg] = &value;
  }

  bool is_worth_loading(int32_t next_use, RegisterSet kept) {
    if (next_use - position_ > tuning::kReuseDistance) return false;
    if (free_ != 0) return true;
    const Value& victim = furthest(kept);
    return victim.memory.storage != Storage::none && victim.next_use > next_use + tuning::kReuseDistance;
  }

  // Brings the operands to where the instruction can read them, and returns the registers that they are in.
  RegisterSet fetch_operands(int32_t id, AllocatedInstruction& step) {
    const VectorInstruction& instruction = program_.code[id];
    RegisterSet kept = 0;
    for (const int32_t operand : instruction.operands) {
      if (operand != kNoValue && values_[operand].reg != kNoRegister) kept |= only(values_[operand].reg);
    }
    bool reads_memory = false;
    for (size_t i = instruction.operands.size(); i-- > 0;) {
      if (instruction.operands[i] == kNoValue) continue;
      Value& value = values_[instruction.operands[i]];
      value.next_use = next_uses_[id].operands[i];
      if (value.reg == kNoRegister) {
        const bool may_stay = !reads_memory && ((target_.memory_operands(instruction) >> i) & 1U) != 0;
        if (may_stay && !is_worth_loading(value.next_use, kept)) {
          reads_memory = true;
          step.operands[i] = value.memory;
          continue;
        }
        take_register(value, kept);
        kept |= only(value.reg);
        move(in_register(value.reg), value.memory);
      }
      step.operands[i] = in_register(value.reg);
    }
    return kept;
  }

  void allocate_constant(int32_t id) {
    Value& value = values_[id];
    value.memory = {.storage = Storage::pool, .index = static_cast<int32_t>(allocation_.pool.size())};
    allocation_.pool.push_back(id);
    if (value.is_pinned) move(in_register(value.reg), value.memory);
  }

  void allocate_result(int32_t id, AllocatedInstruction step, RegisterSet operand_registers) {
    Value& result = values_[result_of(id)];
    // Prefers a register that an operand has just freed, which saves a move if the instruction overwrites an input.
    if (result.reg == kNoRegister) take_register(result, operand_registers, operand_registers);
    step.result = in_register(result.reg);
    allocation_.steps.push_back(step);
    if (result.crosses_blocks && !result.is_pinned) {
      if (result.memory.storage == Storage::none) result.memory = new_frame_slot();
      move(result.memory, step.result);
    }
    result.next_use = next_uses_[id].result;
    if (result.next_use == kNever) release_register(result);
  }

  void allocate(int32_t id) {
    const VectorInstruction& instruction = program_.code[id];
    if (is_pooled(instruction.op)) return allocate_constant(id);

    AllocatedInstruction step{.instruction = id};
    const RegisterSet operand_registers = fetch_operands(id, step);
    for (const int32_t operand : instruction.operands) {
      if (operand != kNoValue && values_[operand].next_use == kNever) release_register(values_[operand]);
    }
    if (instruction.op == VectorOp::store || instruction.op == VectorOp::store_parts) {
      allocation_.steps.push_back(step);
    } else {
      allocate_result(id, step, operand_registers);
    }
    // Slots are freed last. Otherwise a spill that makes room for the result could overwrite an operand.
    for (const int32_t operand : instruction.operands) {
      if (operand != kNoValue) release_slot_if_dead(values_[operand]);
    }
  }

  const VectorProgram& program_;
  const VectorTarget& target_;
  RegisterAllocation allocation_;
  std::vector<Value> values_;
  std::vector<NextUses> next_uses_;
  std::vector<VectorLocation> free_slots_;
  std::array<Value*, 32> occupants_{};  // Of the shared registers that are not free.
  int shared_count_ = 0;                // The registers from here up are pinned.
  RegisterSet free_ = 0;
  int32_t position_ = 0;
};

}  // namespace

RegisterAllocation allocate_registers(const VectorProgram& program, const VectorTarget& target) {
  return Allocator(program, target).run();
}

}  // namespace weft::jit
