#include "jit/plan/records.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <cstdlib>
#include <span>
#include <tuple>
#include <vector>

#include "jit/plan/unroll_rows.hpp"
#include "jit/tuning/codegen.hpp"

namespace weft::jit {
namespace {

// How a port moves. Two that move alike are always the same distance apart.
struct Motion {
  Opcode opcode = Opcode::load;
  ScalarType dtype = kFloat32;
  int32_t base = 0;
  PlaceId place = kAtBase;
  int64_t column_stride = 0;
  std::vector<Size> other_sizes;  // The part of its offset that is not a number, and its other strides.

  bool operator==(const Motion&) const = default;
};

struct Candidate {
  Motion motion;
  int64_t offset = 0;
  int32_t port = 0;
  size_t motion_hash = 0;  // Sizes have no order, so this is what brings equal motions together.
};

size_t hash_value(const Motion& motion) {
  size_t hash = boost::hash_range(motion.other_sizes.begin(), motion.other_sizes.end());
  boost::hash_combine(hash, std::tie(motion.opcode, motion.dtype, motion.base, motion.place, motion.column_stride));
  return hash;
}

bool may_be_field(const Instruction& instruction, const LoopCall& call) {
  if (instruction.opcode != Opcode::load && instruction.opcode != Opcode::store) return false;
  const int64_t size = elementSize(instruction.dtype);
  const Size& stride = call.ports[instruction.port].column_stride;
  return size >= 4 && stride.is_constant() && stride.constant() > size && stride.constant() <= kLargestRecord * size;
}

bool rows_are_fields(const LoopCall& call, const Loop& loop) {
  const int row_dim = trace::rank(call.extents) - 2;
  if (row_dim == call.unit_dim || row_dim == call.column_dim || !call.extents[row_dim].is_constant()) return false;
  const int64_t rows = call.extents[row_dim].constant();
  if (rows == 1 || rows * std::ssize(loop.body) > tuning::kLongestBodyOfFields) return false;
  return std::ranges::any_of(loop.body, [&](const Instruction& instruction) {
    if (!may_be_field(instruction, call)) return false;
    const LoopCall::Binding& port = call.ports[instruction.port];
    return port.row_stride.is_constant() && port.row_stride != 0 &&
           rows * std::abs(port.row_stride.constant()) <= port.column_stride.constant();
  });
}

Candidate candidate_for(const Instruction& instruction, const LoopCall& call) {
  const auto& [anchor, row_stride, column_stride] = call.ports[instruction.port];
  const int64_t offset = constant_term(anchor.offset);
  Motion motion{.opcode = instruction.opcode,
                .dtype = instruction.dtype,
                .base = anchor.base,
                .place = anchor.place,
                .column_stride = column_stride.constant(),
                .other_sizes = {anchor.offset - offset, row_stride, anchor.per_unit, anchor.per_column}};
  for (size_t i = instruction.port; i < call.outer_strides.size(); i += call.ports.size()) {
    motion.other_sizes.push_back(call.outer_strides[i]);
  }
  const size_t hash = hash_value(motion);
  return {.motion = std::move(motion), .offset = offset, .port = instruction.port, .motion_hash = hash};
}

void mark(std::span<const Candidate> members, Loop& loop) {
  const Candidate& first = members.front();
  const int64_t size = elementSize(first.motion.dtype);
  const int64_t record_size = first.motion.column_stride / size;
  // No two stores write one address, so as many stores as fields leave no gap.
  if (first.motion.opcode == Opcode::store && std::ssize(members) != record_size) return;
  for (const Candidate& member : members) {
    loop.ports[member.port].field = {.record = first.port,
                                     .record_size = static_cast<uint8_t>(record_size),
                                     .index = static_cast<uint8_t>((member.offset - first.offset) / size)};
  }
}

}  // namespace

void find_records(LoopCall& call, Loop& loop) {
  if (rows_are_fields(call, loop)) unroll_rows(call, loop);
  std::vector<Candidate> candidates;
  for (const Instruction& instruction : loop.body) {
    if (may_be_field(instruction, call)) candidates.push_back(candidate_for(instruction, call));
  }
  std::ranges::sort(candidates, {},
                    [](const Candidate& each) { return std::tie(each.motion_hash, each.offset, each.port); });
  for (auto first = candidates.begin(); first != candidates.end();) {
    const auto end = std::find_if(first, candidates.end(), [&](const Candidate& other) {
      return other.motion != first->motion || other.offset - first->offset >= first->motion.column_stride;
    });
    mark({first, end}, loop);
    first = end;
  }
}

}  // namespace weft::jit
