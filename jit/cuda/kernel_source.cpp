#include "jit/cuda/kernel_source.hpp"

#include <algorithm>
#include "jit/cuda/expressions.hpp"
#include "jit/schedule/primitive_kernels.hpp"
#include "jit/tuning/cuda.hpp"

namespace weft::jit::cuda {
namespace {

using trace::Primitive;

// A device kernel is named after its text, so any that differ can share a program. Unless ptxas is told how many blocks
// must fit on a multiprocessor, it spills registers to fit more.
DeviceKernelSource device_kernel_of(std::string_view kind, const std::string& functions, const std::string& statement,
                                    std::initializer_list<DeviceFile> files, int fewest_blocks = 2) {
  DeviceKernelSource device_kernel;
  device_kernel.name = str(kind, '_', std::hex, std::hash<std::string>()(functions + statement));
  device_kernel.text = str("namespace for_", device_kernel.name, " {\n\n", functions);
  device_kernel.text += str("extern \"C\" __global__ void __launch_bounds__(kThreads, ", fewest_blocks, ")\n");
  device_kernel.text += str(device_kernel.name, "(i64 table, const __grid_constant__ ShortTable short_table) {\n");
  device_kernel.text += str("  const Job job = find_job(table, short_table);\n  ", statement, "\n}\n\n}\n");
  for (const DeviceFile file : {DeviceFile::jobs, DeviceFile::elements})
    device_kernel.files.set(static_cast<size_t>(file));
  for (const DeviceFile file : files) device_kernel.files.set(static_cast<size_t>(file));
  return device_kernel;
}

DeviceKernelSource primitive_device_kernel(const Kernel& kernel) {
  const ScalarType dtype = kernel.operands.front().dtype;
  const std::string_view type = type_name(dtype);
  const auto combiner = [&] {
    std::string op(info(combiner_of(op_of(kernel))).name);
    op[0] = static_cast<char>(std::toupper(op[0]));
    return op;
  };
  switch (const Primitive primitive = op_of(kernel).primitive) {
    case Primitive::scatter_add:
    case Primitive::scatter_reduce:
      return device_kernel_of("scatter", "", str("scatter<", type, ", ", combiner(), ">(job);"),
                              {DeviceFile::scatters});
    case Primitive::argsort:
      return device_kernel_of("sort", "", str("sort_lines<", type, ">(job);"), {DeviceFile::sorts});
    case Primitive::scan:
    case Primitive::cumsum: {
      const std::string_view total = type_name(dtype == kFloat32 ? kFloat64 : dtype);
      return device_kernel_of(info(primitive).name, "",
                              str("scan_lines<", type, ", ", total, ", ", combiner(), ">(job);"), {DeviceFile::scans});
    }
    default: {
      // A selection only moves elements, so dtypes of one size share a device kernel.
      const std::string_view kind = kernel.operands.size() == 2 ? "positions" : info(primitive).name;
      const int64_t bits = 8 * elementSize(kernel.operands.back().dtype);
      return device_kernel_of(kind, "", str("select_rows<i", bits, ", Selection::", kind, ">(job);"),
                              {DeviceFile::scans});
    }
  }
}

}  // namespace

DeviceKernelSource loop_device_kernel(std::span<const std::string* const> loops, bool reduces) {
  std::string functions;
  std::string cases;
  for (size_t form = 0; form < loops.size(); ++form) {
    functions += str("INLINE void loop", form, "(const Share& share) {\n", *loops[form], "}\n\n");
    cases += str("      case ", form, ": return loop", form, "(share);\n");
  }
  const std::string statement =
      str("run_strand(job, [](int form, const Share& share) {\n    switch (form) {\n", cases, "    }\n  });");
  const auto is_long = [](const std::string* loop) { return std::ranges::count(*loop, '\n') > tuning::kLongLoopLines; };
  DeviceKernelSource device_kernel =
      device_kernel_of("loops", functions, statement, {DeviceFile::loops}, std::ranges::any_of(loops, is_long) ? 1 : 2);
  device_kernel.files.set(static_cast<size_t>(DeviceFile::reductions), reduces);
  return device_kernel;
}

DeviceKernelSource library_device_kernel(const Kernel& kernel) {
  if (kernel.kind == KernelKind::library) return primitive_device_kernel(kernel);
  const std::string_view type = type_name(kernel.operands.back().dtype);
  return device_kernel_of("matmuls", "", str("multiply<", type, ">(job);"), {DeviceFile::matmuls});
}

DeviceKernelSource sizes_device_kernel() {
  return device_kernel_of("sizes", "", "work_out_sizes(job);", {DeviceFile::sizes});
}

std::string program_of(std::span<const DeviceKernelSource* const> device_kernels) {
  std::bitset<kDeviceFileCount> files;
  for (const DeviceKernelSource* const device_kernel : device_kernels) files |= device_kernel->files;
  std::string program;
  for (size_t file = 0; file < kDeviceFileCount; ++file) {
    if (files[file]) program.append(kDeviceCode[file]).push_back('\n');
  }
  for (const DeviceKernelSource* const device_kernel : device_kernels)
    program.append(device_kernel->text).push_back('\n');
  return program;
}

}  // namespace weft::jit::cuda
