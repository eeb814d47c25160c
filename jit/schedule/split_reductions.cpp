#include "jit/schedule/split_reductions.hpp"

#include <algorithm>

#include "jit/schedule/loop_order.hpp"

namespace weft::jit {
namespace {

using trace::DimSet;

// The part of `loop` that reduces over `dims`.
Kernel part_of(const Kernel& loop, DimSet dims, bool has_stores) {
  std::vector<bool> is_needed(loop.body.size());
  for (size_t i = loop.body.size(); i-- > 0;) {
    const Instruction& instruction = loop.body[i];
    if (trace::is_any_of(instruction.opcode, Opcode::store, Opcode::accumulate)) is_needed[i] = has_stores;
    if (instruction.opcode == Opcode::reduce) is_needed[i] = reduced_dims(loop.operands[instruction.port]) == dims;
    for (const int32_t operand : instruction.operands) {
      if (operand != kNone && is_needed[i]) is_needed[operand] = true;
    }
  }

  Kernel part = loop;
  part.body.clear();
  part.operands.clear();
  std::vector<int32_t> position(loop.body.size());
  for (size_t i = 0; i < loop.body.size(); ++i) {
    if (!is_needed[i]) continue;
    position[i] = static_cast<int32_t>(part.body.size());
    Instruction& instruction = part.body.emplace_back(loop.body[i]);
    for (int32_t& operand : instruction.operands) operand = operand == kNone ? kNone : position[operand];
    if (instruction.port == kNone) continue;
    part.operands.push_back(loop.operands[instruction.port]);
    instruction.port = static_cast<int32_t>(part.operands.size()) - 1;
  }
  order_dims(part);
  return part;
}

SmallVector<DimSet, 2> reduced_sets(const Kernel& kernel) {
  SmallVector<DimSet, 2> sets;
  for (const Operand& operand : kernel.operands) {
    if (operand.role == Role::reduce && std::ranges::count(sets, reduced_dims(operand)) == 0)
      sets.push_back(reduced_dims(operand));
  }
  return sets;
}

}  // namespace

DimSet reduced_dims(const Operand& result) {
  DimSet dims = 0;
  for (int dim = 0; dim < trace::rank(result.access.strides); ++dim) {
    if (is_number(result.access.strides[dim], 0)) dims |= trace::only_dim(dim);
  }
  return dims;
}

void split_reductions(Schedule& schedule) {
  std::vector<Kernel> kernels;
  std::vector<KernelId> first_part{0};  // By old kernel, and then the end.
  for (Kernel& kernel : schedule.kernels) {
    for (Operand& operand : kernel.operands) {
      for (const KernelId writer : std::exchange(operand.writers, {})) {
        for (KernelId part = first_part[writer]; part < first_part[writer + 1]; ++part) operand.writers.push_back(part);
      }
    }
    const SmallVector<DimSet, 2> sets = reduced_sets(kernel);
    if (sets.size() < 2) {
      kernels.push_back(std::move(kernel));
    } else {
      for (const DimSet dims : sets) kernels.push_back(part_of(kernel, dims, dims == sets.front()));
    }
    first_part.push_back(static_cast<KernelId>(kernels.size()));
  }
  schedule.kernels = std::move(kernels);
}

}  // namespace weft::jit
