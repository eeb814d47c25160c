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
std::vector<Origin> unroll_body(Loop& loop, int64_t rows) {
  const std::vector<Instruction> body = std::exchange(loop.body, {});
  std::vector<Origin> origins;
  const auto append = [&](Instruction instruction, int64_t row) {
    if (instruction.port >= 0) {
      origins.push_back({.port = instruction.port, .row = row});
      instruction.port = static_cast<int32_t>(origins.size()) - 1;
    }
    loop.body.push_back(instruction);
    return static_cast<int32_t>(loop.body.size()) - 1;
  };

  std::vector<int32_t> latest(body.size(), kNone);
  std::vector<bool> varies(body.size());
  for (int64_t row = 0; row < rows; ++row) {
    for (size_t i = 0; i < body.size(); ++i) {
      Instruction instruction = body[i];
      varies[i] = instruction.port >= 0 && loop.ports[instruction.port].moves_with_row;
      const bool combines_rows = instruction.opcode == Opcode::accumulate && !varies[i];
      for (int32_t& operand : instruction.operands) {
        if (operand == kNone) continue;
        varies[i] = varies[i] || varies[operand];
        operand = latest[operand];
      }
      if (combines_rows) {
        // The rows meet in registers, and the port is visited once.
        int32_t& total = instruction.operands[0];
        if (row > 0) {
          total = append({.opcode = Opcode::compute,
                          .op = instruction.op,
                          .dtype = instruction.dtype,
                          .operands = {latest[i], total, kNone}},
                         row);
        }
        latest[i] = total;
        if (row == rows - 1) append(instruction, 0);
      } else if (row == 0 || varies[i]) {
        latest[i] = append(instruction, row);
      }
    }
  }
  return origins;
}

}  // namespace

void unroll_rows(LoopCall& call, Loop& loop) {
  const int row_dim = trace::rank(call.extents) - 2;
  const std::vector<Origin> origins = unroll_body(loop, call.extents[row_dim]);
  const std::vector<Port> ports = std::exchange(loop.ports, {});
  const std::vector<LoopCall::Binding> bindings = std::exchange(call.ports, {});
  const std::vector<int64_t> outer_strides = std::exchange(call.outer_strides, {});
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
