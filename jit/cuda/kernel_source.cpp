#include "jit/cuda/kernel_source.hpp"

#include <algorithm>
#include "jit/cuda/expressions.hpp"
#include "jit/cuda/plan.hpp"
#include "jit/schedule/primitive_kernels.hpp"
#include "jit/tuning/cuda.hpp"
#include "kernels/cuda/context.hpp"

namespace weft::jit::cuda {
namespace {

using trace::Primitive;

DeviceKernelSource primitive_device_kernel(const Kernel& kernel) {
  const ScalarType dtype = kernel.operands.front().dtype;
  const std::string_view type = type_name(dtype);
  switch (const Primitive primitive = op_of(kernel).primitive) {
    case Primitive::argsort:
      return device_kernel_of("sort", "", str("sort_lines<", type, ">(job);"), {DeviceFile::sorts});
    case Primitive::scan:
    case Primitive::cumsum: {
      const std::string_view total = type_name(dtype == kFloat32 ? kFloat64 : dtype);
      return device_kernel_of(
          info(primitive).name, "",
          str("scan_lines<", type, ", ", total, ", ", functor_name(combiner_of(op_of(kernel))), ">(job);"),
          {DeviceFile::scans});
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

// Whether the aligned, dense rows of a matmul's a or b run along the inner dim. Nothing, if it has no such rows.
std::optional<bool> is_dense_in_depth(const Kernel& matmul, int side, const Plan& plan) {
  const int depth = trace::rank(matmul.extents) - 1;
  for (const int dim : {depth, depth - 2 + side}) {
    Shape steps = matmul.operands[side].access.strides;
    if (std::exchange(steps[dim], 0) == 1 && plan.alignment_of(matmul.operands[side], steps) == kVectorBytes)
      return dim == depth;
  }
  return std::nullopt;
}

}  // namespace

// A device kernel is named after its text, so any that differ can share a program.
DeviceKernelSource device_kernel_of(std::string_view kind, const std::string& definitions, const std::string& statement,
                                    std::initializer_list<DeviceFile> files, LaunchBounds bounds) {
  DeviceKernelSource device_kernel;
  device_kernel.threads = bounds.threads;
  device_kernel.name = str(kind, '_', std::hex, std::hash<std::string>()(definitions + statement));
  device_kernel.text = str("namespace for_", device_kernel.name, " {\n\n", definitions);
  device_kernel.text +=
      str("extern \"C\" __global__ void __launch_bounds__(", bounds.threads, ", ", bounds.fewest_blocks, ")\n");
  device_kernel.text += str(device_kernel.name, "(i64 table, const __grid_constant__ ShortTable short_table) {\n");
  device_kernel.text += str("  const Job job = find_job(table, short_table);\n  ", statement, "\n}\n\n}\n");
  for (const DeviceFile file : {DeviceFile::jobs, DeviceFile::elements})
    device_kernel.files.set(static_cast<size_t>(file));
  for (const DeviceFile file : files) device_kernel.files.set(static_cast<size_t>(file));
  return device_kernel;
}

DeviceKernelSource loop_device_kernel(std::span<const std::string* const> loops) {
  std::string functions;
  std::string cases;
  for (size_t form = 0; form < loops.size(); ++form) {
    functions += str("INLINE void loop", form, "(const Share& share) {\n", *loops[form], "}\n\n");
    cases += str("      case ", form, ": return loop", form, "(share);\n");
  }
  const std::string statement =
      str("run_fusion_group(job, [](int form, const Share& share) {\n    switch (form) {\n", cases, "    }\n  });");
  const auto is_long = [](const std::string* loop) { return std::ranges::count(*loop, '\n') > tuning::kLongLoopLines; };
  return device_kernel_of("loops", functions, statement,
                          {DeviceFile::loops, DeviceFile::reductions, DeviceFile::scatters},
                          {.fewest_blocks = std::ranges::any_of(loops, is_long) ? 1 : 2});
}

DeviceKernelSource library_device_kernel(const Kernel& kernel, const Plan& plan) {
  if (kernel.kind == KernelKind::library) return primitive_device_kernel(kernel);
  const std::string types = str(type_name(kernel.operands[0].dtype), ", ", type_name(kernel.operands[2].dtype));
  const std::optional<bool> left = is_dense_in_depth(kernel, 0, plan);
  const std::optional<bool> right = is_dense_in_depth(kernel, 1, plan);
  if (elementSize(kernel.operands[0].dtype) == 2 && isFloatingType(kernel.operands[0].dtype) && left && right &&
      kernels::cuda::has_tensor_core_instructions(plan.options.device)) {
    return device_kernel_of("short_matmuls", "",
                            str(std::boolalpha, "multiply_short<", types, ", ", *left, ", ", *right, ">(job);"),
                            {DeviceFile::tensor_cores, DeviceFile::short_matmuls});
  }
  return device_kernel_of("matmuls", "", str("multiply<", types, ">(job);"), {DeviceFile::matmuls});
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
