#include "jit/ir/interleave_rows.hpp"

#include <algorithm>

namespace weft::jit {
namespace {

bool varies_with_row(LoopPhase phase) {
  return phase == LoopPhase::row || phase == LoopPhase::point || phase == LoopPhase::row_end;
}

}  // namespace

bool can_interleave_rows(const Loop& loop) {
  const bool has_rows = std::ranges::any_of(loop.ports, &Port::moves_with_row);
  const bool has_records = std::ranges::any_of(loop.ports, &Field::exists, &Port::field);
  return has_rows && !has_records && std::ranges::count(loop.body, Opcode::accumulate, &Instruction::opcode) == 0;
}

std::vector<VectorInstruction> interleave_rows(const std::vector<VectorInstruction>& body, int rows) {
  std::vector<VectorInstruction> result;
  result.reserve(body.size() * rows);
  std::vector<int32_t> first_copy(body.size());
  for (size_t i = 0; i < body.size(); ++i) {
    first_copy[i] = static_cast<int32_t>(result.size());
    for (int row = 0; row < (varies_with_row(body[i].phase) ? rows : 1); ++row) {
      VectorInstruction& copy = result.emplace_back(body[i]);
      copy.row = static_cast<uint8_t>(row);
      for (int32_t& operand : copy.operands) {
        if (operand != kNoValue) operand = first_copy[operand] + (varies_with_row(body[operand].phase) ? row : 0);
      }
    }
  }
  return result;
}

}  // namespace weft::jit
