#include "jit/plan/unroll_rows.hpp"

#include <utility>
#include <vector>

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

  // The rows meet in registers, and only the last visits the port. Returns the total so far.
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
  std::vector<Instruction> body_;  // As it was.
  std::vector<int32_t> latest_;    // The latest copy of each of its instructions.
  std::vector<bool> varies_;
  std::vector<Origin> origins_;
};

}  // namespace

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

}  // namespace weft::jit
