#include <array>
#include <sstream>

#include "jit/schedule/library_kernel.hpp"
#include "weft/error.hpp"

namespace weft::jit {
namespace {

constexpr std::array kRoleNames{"read", "write", "reduce", "index"};

void print_kernel(std::ostream& out, const Schedule& schedule, KernelId id) {
  const Kernel& kernel = schedule.kernels[id];
  out << "    kernel " << id << ": " << kind_name(kernel) << ' ' << ShapeRef(kernel.extents);
  if (const std::string text = kernel.library ? kernel.library->attributes_text() : ""; !text.empty())
    out << ", " << text;
  if (kernel.kind == KernelKind::loop) {
    const std::string ops = ops_of(kernel);
    if (!schedule.target.is_cuda()) out << ", vectors along dim " << kernel.vector_dim;
    out << (ops.empty() ? ":" : ": ") << ops;
  }
  out << '\n';
  for (const Operand& operand : kernel.operands) {
    out << "      " << kRoleNames.at(static_cast<size_t>(operand.role)) << ' ' << dtype_name(operand.dtype) << ' '
        << buffer_name(schedule, operand.buffer);
    if (operand.access.offset != 0) out << " + " << operand.access.offset;
    for (const Shift& shift : operand.access.shifts) out << " + scalar" << shift.scalar << " * " << shift.stride;
    const bool is_indirect = kernel.is_indirect(operand);
    if (is_indirect) out << ", indirect " << ShapeRef(kernel.indirect->extents);
    out << ", strides " << ShapeRef(is_indirect ? kernel.indirect->strides : operand.access.strides) << '\n';
  }
  std::istringstream listing(kernel.library ? kernel.library->listing() : "");
  for (std::string line; std::getline(listing, line);) out << "      | " << line << '\n';
}

void print_cuts(std::ostream& out, const FusionGroup& group) {
  if (!group.is_cut_at_run_time()) out << " in blocks of " << group.block_units;
  if (group.columns != 1) {
    out << ", " << group.columns << " columns";
    if (!group.is_cut_at_run_time()) out << " in blocks of " << group.block_columns;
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

std::string kind_name(const Kernel& kernel) {
  switch (kernel.kind) {
    case KernelKind::loop: return "loop";
    case KernelKind::matmul: return "matmul";
    case KernelKind::pack: return "pack";
    case KernelKind::library: return kernel.library->name();
    case KernelKind::join: break;
  }
  return "join";
}

std::string ops_of(const Kernel& kernel) {
  std::ostringstream out = plain_stream();
  for (const Instruction& instruction : kernel.body) {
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
  for (size_t i = 0; i < schedule.launches.size(); ++i) {
    const Launch& launch = schedule.launches[i];
    out << "launch " << i << ':';
    if (!schedule.target.is_cuda()) out << ' ' << launch.threads << (launch.threads == 1 ? " thread" : " threads");
    out << '\n';
    for (const FusionGroup& group : launch.groups) {
      out << "  fusion group: " << group.units << " units";
      if (!schedule.target.is_cuda()) print_cuts(out, group);
      out << '\n';
      for (const KernelId id : group.kernels) print_kernel(out, schedule, id);
    }
  }
  for (const Reuse& reuse : schedule.reuses) {
    out << buffer_name(schedule, reuse.output) << " is written over " << buffer_name(schedule, reuse.input) << '\n';
  }
  return out.str();
}

}  // namespace weft::jit
