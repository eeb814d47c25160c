#include "jit/plan/records.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <cstdlib>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "jit/tuning/codegen.hpp"

namespace weft::jit {
namespace {

// The port and the row that a port of the unrolled loop stands for.
struct Origin {
  int32_t port = 0;
  int64_t row = 0;
};

// Instructions that are the same in every row are written once.
class BodyUnroller {
 public:
  BodyUnroller(Loop& loop, int64_t rows)
      : loop_(loop),
        rows_(rows),
        body_(std::exchange(loop.body, {})),
        latest_(body_.size(), kNone),
        varies_(body_.size()) {}

  std::vector<Origin> run() && {
    for (row_ = 0; row_ < rows_; ++row_) {
      for (size_t i = 0; i < body_.size(); ++i) copy(i);
    }
    return std::move(origins_);
  }

 private:
  void copy(size_t position) {
    Instruction instruction = body_[position];
    const bool port_moves = instruction.port >= 0 && loop_.ports[instruction.port].moves_with_row;
    varies_[position] = port_moves;
    for (int32_t& operand : instruction.operands) {
      if (operand == kNone) continue;
      varies_[position] = varies_[position] || varies_[operand];
      operand = latest_[operand];
    }
    if (instruction.opcode == Opcode::accumulate && !port_moves) {
      latest_[position] = add_to_total(instruction, latest_[position]);
    } else if (row_ == 0 || varies_[position]) {
      latest_[position] = append(instruction);
    }
  }

  // The rows are combined in registers, and only the last accumulates into memory. Returns the total so far.
  int32_t add_to_total(Instruction accumulation, int32_t earlier_total) {
    int32_t& total = accumulation.operands[0];
    if (row_ > 0) {
      total = append({.opcode = Opcode::compute,
                      .op = accumulation.op,
                      .dtype = accumulation.dtype,
                      .operands = {earlier_total, total, kNone}});
    }
    if (row_ == rows_ - 1) append(accumulation);
    return total;
  }

  int32_t append(Instruction instruction) {
    if (instruction.port >= 0) {
      origins_.push_back({.port = instruction.port, .row = row_});
      instruction.port = static_cast<int32_t>(origins_.size()) - 1;
    }
    loop_.body.push_back(instruction);
    return static_cast<int32_t>(loop_.body.size()) - 1;
  }

  Loop& loop_;
  int64_t rows_;
  int64_t row_ = 0;
  std::vector<Instruction> body_;  // Before unrolling.
  std::vector<int32_t> latest_;    // The latest copy of each of its instructions.
  std::vector<bool> varies_;
  std::vector<Origin> origins_;
};

// Unrolls the rows into the body, so that one pass over the columns does them all. Blocks must not cut the rows. The
// innermost outer loop, if there is one, becomes the new rows.
void unroll_rows(LoopCall& call, Loop& loop) {
  const int row_dim = trace::rank(call.extents) - 2;
  const std::vector<Origin> origins = BodyUnroller(loop, call.extents[row_dim].constant()).run();
  const std::vector<Port> ports = std::exchange(loop.ports, {});
  const std::vector<LoopCall::Binding> bindings = std::exchange(call.ports, {});
  const std::vector<Size> outer_strides = std::exchange(call.outer_strides, {});
  const auto outer_stride = [&](int dim, int32_t port) { return outer_strides[(dim * ports.size()) + port]; };

  for (const auto& [port, row] : origins) {
    LoopCall::Binding& binding = call.ports.emplace_back(bindings[port]);
    binding.anchor.offset += row * binding.row_stride;
    binding.row_stride = row_dim > 0 ? outer_stride(row_dim - 1, port) : 0;
    loop.ports.emplace_back(ports[port]).moves_with_row = binding.row_stride != 0;
  }
  for (int dim = 0; dim < row_dim - 1; ++dim) {
    for (const Origin& origin : origins) call.outer_strides.push_back(outer_stride(dim, origin.port));
  }

  if (row_dim == 0) {
    call.extents[row_dim] = 1;
    return;
  }
  call.extents.erase(call.extents.begin() + row_dim);
  if (call.unit_dim > row_dim) --call.unit_dim;
  if (call.column_dim > row_dim) --call.column_dim;
}

// Everything about a port but its constant offset. Ports with equal motions stay a constant distance apart.
struct Motion {
  Opcode opcode = Opcode::load;
  ScalarType dtype = kFloat32;
  int32_t base = 0;
  SlotId slot = kAtBase;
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
  boost::hash_combine(hash, std::tie(motion.opcode, motion.dtype, motion.base, motion.slot, motion.column_stride));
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
                .slot = anchor.slot,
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
