#include "jit/cuda/kernel_source.hpp"

#include <algorithm>
#include "jit/cuda/expressions.hpp"
#include "jit/schedule/primitive_kernels.hpp"
#include "jit/tuning/cuda.hpp"

namespace weft::jit::cuda {
namespace {

using trace::Primitive;

// A kernel is named after its text, so any that differ can share a program. Unless ptxas is told how many blocks must
// fit on a multiprocessor, it spills registers to fit more.
KernelSource kernel_of(std::string_view kind, const std::string& functions, const std::string& statement,
                       std::initializer_list<DeviceFile> files, int fewest_blocks = 2) {
  KernelSource kernel;
  kernel.name = str(kind, '_', std::hex, std::hash<std::string>()(functions + statement));
  kernel.text = str("namespace for_", kernel.name, " {\n\n", functions);
  kernel.text += str("extern \"C\" __global__ void __launch_bounds__(kThreads, ", fewest_blocks, ")\n");
  kernel.text += str(kernel.name, "(i64 table, const __grid_constant__ ShortTable short_table) {\n");
  kernel.text += str("  const Job job = find_job(table, short_table);\n  ", statement, "\n}\n\n}\n");
  for (const DeviceFile file : {DeviceFile::jobs, DeviceFile::elements}) kernel.files.set(static_cast<size_t>(file));
  for (const DeviceFile file : files) kernel.files.set(static_cast<size_t>(file));
  return kernel;
}

KernelSource primitive_kernel(const Stage& stage) {
  const ScalarType dtype = stage.operands.front().dtype;
  const std::string_view type = type_name(dtype);
  switch (const Primitive primitive = op_of(stage).primitive) {
    case Primitive::scatter_add:
    case Primitive::scatter_max: {
      const std::string_view op = primitive == Primitive::scatter_add ? "Add" : "Max";
      return kernel_of("scatter", "", str("scatter<", type, ", ", op, ">(job);"), {DeviceFile::scatters});
    }
    case Primitive::argsort: return kernel_of("sort", "", str("sort_lines<", type, ">(job);"), {DeviceFile::sorts});
    case Primitive::cumsum: {
      const std::string_view sum = type_name(dtype == kFloat32 ? kFloat64 : dtype);
      return kernel_of("cumsum", "", str("cumulative_sum<", type, ", ", sum, ">(job);"), {DeviceFile::scans});
    }
    default: {
      // A selection only moves elements, so dtypes of one size share a kernel.
      const std::string_view kind = stage.operands.size() == 2 ? "positions" : info(primitive).name;
      const int64_t bits = 8 * elementSize(stage.operands.back().dtype);
      return kernel_of(kind, "", str("select_rows<i", bits, ", Selection::", kind, ">(job);"), {DeviceFile::scans});
    }
  }
}

}  // namespace

KernelSource loop_kernel(std::span<const std::string* const> loops, bool reduces) {
  std::string functions;
  std::string cases;
  for (size_t form = 0; form < loops.size(); ++form) {
    functions += str("INLINE void loop", form, "(const Share& share) {\n", *loops[form], "}\n\n");
    cases += str("      case ", form, ": return loop", form, "(share);\n");
  }
  const std::string statement =
      str("run_strand(job, [](int form, const Share& share) {\n    switch (form) {\n", cases, "    }\n  });");
  const auto is_long = [](const std::string* loop) { return std::ranges::count(*loop, '\n') > tuning::kLongLoopLines; };
  KernelSource kernel =
      kernel_of("loops", functions, statement, {DeviceFile::loops}, std::ranges::any_of(loops, is_long) ? 1 : 2);
  kernel.files.set(static_cast<size_t>(DeviceFile::reductions), reduces);
  return kernel;
}

KernelSource library_kernel(const Stage& stage) {
  if (stage.kind == StageKind::library) return primitive_kernel(stage);
  const std::string_view type = type_name(stage.operands.back().dtype);
  return kernel_of("products", "", str("multiply<", type, ">(job);"), {DeviceFile::products});
}

KernelSource sizes_kernel() { return kernel_of("sizes", "", "work_out_sizes(job);", {DeviceFile::sizes}); }

std::string program_of(std::span<const KernelSource* const> kernels) {
  std::bitset<kDeviceFileCount> files;
  for (const KernelSource* const kernel : kernels) files |= kernel->files;
  std::string program;
  for (size_t file = 0; file < kDeviceFileCount; ++file) {
    if (files[file]) program.append(kDeviceCode[file]).push_back('\n');
  }
  for (const KernelSource* const kernel : kernels) program.append(kernel->text).push_back('\n');
  return program;
}

}  // namespace weft::jit::cuda
