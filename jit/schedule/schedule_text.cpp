#include <sstream>

#include "jit/schedule/library_kernel.hpp"
#include "weft/error.hpp"

namespace weft::jit {
namespace {

const char* role_name(Role role) {
  switch (role) {
    case Role::read: return "read";
    case Role::write: return "write";
    case Role::reduce: return "reduce";
    case Role::index: break;
  }
  return "index";
}

void print_stage(std::ostream& out, const Schedule& schedule, StageId id) {
  const Stage& stage = schedule.stages[id];
  out << "    kernel " << id << ": " << kind_name(stage) << ' ' << ShapeRef(stage.extents);
  if (const std::string text = stage.kernel ? stage.kernel->attributes_text() : ""; !text.empty()) out << ", " << text;
  if (stage.kind == StageKind::loop) {
    const std::string ops = ops_of(stage);
    if (!schedule.target.is_cuda()) out << ", vectors along dim " << stage.vector_dim;
    out << (ops.empty() ? ":" : ": ") << ops;
  }
  out << '\n';
  for (const Operand& operand : stage.operands) {
    out << "      " << role_name(operand.role) << ' ' << dtype_name(operand.dtype) << ' '
        << buffer_name(schedule, operand.buffer);
    if (operand.access.offset != 0) out << " + " << operand.access.offset;
    for (const Shift& shift : operand.access.shifts) out << " + scalar" << shift.scalar << " * " << shift.stride;
    const bool is_indirect = stage.indirect && &operand == stage.operands.data();
    if (is_indirect) out << ", indirect " << ShapeRef(stage.indirect->extents);
    out << ", strides " << ShapeRef(is_indirect ? stage.indirect->strides : operand.access.strides) << '\n';
  }
  std::istringstream listing(stage.kernel ? stage.kernel->listing() : "");
  for (std::string line; std::getline(listing, line);) out << "      | " << line << '\n';
}

void print_cuts(std::ostream& out, const Strand& strand) {
  if (!strand.is_cut_late()) out << " in blocks of " << strand.block_units;
  if (strand.columns != 1) {
    out << ", " << strand.columns << " columns";
    if (!strand.is_cut_late()) out << " in blocks of " << strand.block_columns;
  }
}

}  // namespace

std::string buffer_name(const Schedule& schedule, BufferId id) {
  if (id == kNone) return "position";
  const Buffer& buffer = schedule.buffers[id];
  switch (buffer.kind) {
    case BufferKind::scalars: return "scalars";
    case BufferKind::size: return str("size ", buffer.value);
    case BufferKind::input: return str("input", buffer.index);
    case BufferKind::output: return str("output", buffer.index);
    case BufferKind::temporary: break;
  }
  return str("temporary", id);
}

std::string kind_name(const Stage& stage) {
  switch (stage.kind) {
    case StageKind::loop: return "loop";
    case StageKind::matmul: return "matmul";
    case StageKind::pack: return "pack";
    case StageKind::library: return stage.kernel->name();
    case StageKind::join: break;
  }
  return "join";
}

std::string ops_of(const Stage& stage) {
  std::ostringstream out = plain_stream();
  for (const Instruction& instruction : stage.body) {
    if (instruction.opcode == Opcode::compute) out << ' ' << info(instruction.op).name;
    if (instruction.opcode == Opcode::reduce) out << " reduce_" << info(instruction.op).name;
    if (instruction.opcode == Opcode::gather) out << " gather";
  }
  return out.str().erase(0, 1);
}

std::string to_text(const Schedule& schedule) {
  std::ostringstream out = plain_stream();
  for (size_t i = 0; i < schedule.symbols.size(); ++i) {
    const SymbolSource& source = schedule.symbols[i];
    out << 's' << i << " = " << buffer_name(schedule, source.buffer) << '[' << source.element << "]\n";
  }
  for (size_t i = 0; i < schedule.kernels.size(); ++i) {
    const Kernel& kernel = schedule.kernels[i];
    out << "launch " << i << ':';
    if (!schedule.target.is_cuda()) out << ' ' << kernel.threads << (kernel.threads == 1 ? " thread" : " threads");
    out << '\n';
    for (const Strand& strand : kernel.strands) {
      out << "  fusion group: " << strand.units << " units";
      if (!schedule.target.is_cuda()) print_cuts(out, strand);
      out << '\n';
      for (const StageId id : strand.stages) print_stage(out, schedule, id);
    }
  }
  for (const Reuse& reuse : schedule.reuses) {
    out << buffer_name(schedule, reuse.output) << " is written over " << buffer_name(schedule, reuse.input) << '\n';
  }
  return out.str();
}

}  // namespace weft::jit
