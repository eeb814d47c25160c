// A matmul goes to cuBLAS where possible, unless it is one of many small ones. The rest share one grid launch.
#include "jit/cuda/jobs.hpp"
#include "jit/tuning/cuda.hpp"
#include "kernels/memory.hpp"

namespace weft::jit::cuda {
namespace {

using kernels::cuda::Gemm;

bool has_known_layout(const TableWriter& table, const Kernel& matmul) {
  const auto is_known = [&](const Size& size) { return table.sizes().knows(size); };
  const auto has_known_address = [&](const Operand& operand) {
    const Access& access = operand.access;
    return std::ranges::all_of(access.strides, is_known) && is_known(access.offset) &&
           is_known(table.address_of(operand).offset) && std::ranges::all_of(access.shifts, is_known, &Shift::stride);
  };
  return std::ranges::all_of(matmul.extents, is_known) && std::ranges::all_of(matmul.operands, has_known_address);
}

bool is_small(const TableWriter& table, const Kernel& matmul) {
  return table.sizes().most(trace::numel(matmul.extents)) <= tuning::kMostTermsInSmallMatmul &&
         table.sizes().most(matmul.extents.back()) <= tuning::kLongestSumInSmallMatmul;
}

// cuBLAS batches over one dim, so it gets the largest, and each index of the other batch dims is a separate call.
// Returns no calls if cuBLAS is unsuitable.
std::vector<GemmCall> gemms_for(const TableWriter& table, const Kernel& matmul) {
  const Ints extents = trace::values_at(matmul.extents, table.sizes().values());
  if (std::ranges::count(extents, 0) > 0) return {};
  std::array<Ints, 3> strides;
  for (size_t i = 0; i < 3; ++i)
    strides[i] = trace::values_at(matmul.operands[i].access.strides, table.sizes().values());
  const int m = trace::rank(extents) - 3;
  const int n = m + 1;
  const int k = m + 2;
  const auto batch = static_cast<int>(std::max_element(extents.begin(), extents.begin() + m) - extents.begin());
  const auto matrix = [&](int operand, int row, int column) {
    const Ints& own = strides[operand];
    return kernels::cuda::MatrixStrides{.row = own[row], .column = own[column], .batch = m > 0 ? own[batch] : 0};
  };
  const ScalarType dtype = matmul.operands.back().dtype;
  const std::optional<Gemm> gemm = Gemm::describe({.dtype = dtype,
                                                   .m = extents[m],
                                                   .n = extents[n],
                                                   .k = extents[k],
                                                   .batch = m > 0 ? extents[batch] : 1,
                                                   .a = matrix(0, m, k),
                                                   .b = matrix(1, k, n),
                                                   .c = matrix(2, m, n)});
  if (!gemm) return {};

  std::vector<GemmCall> calls{{.gemm = *gemm, .first_word = table.next_word()}};
  for (int dim = 0; dim < m; ++dim) {
    if (dim == batch) continue;
    const int64_t before = std::ssize(calls);
    if (extents[dim] > tuning::kMostCallsForOneMatmul / before) return {};
    for (int64_t i = 0; i < before * (extents[dim] - 1); ++i) {
      GemmCall next = calls[i];
      for (size_t operand = 0; operand < 3; ++operand)
        next.offsets[operand] += strides[operand][dim] * elementSize(dtype);
      calls.push_back(next);
    }
  }
  return calls;
}

int64_t add_job(TableWriter& table, const Kernel& matmul, int64_t most_blocks) {
  const int m = trace::rank(matmul.extents) - 3;
  const int n = m + 1;
  const int k = m + 2;
  table.add_grid(matmul, m);
  for (const int dim : {m, n, k}) table.add(matmul.extents[dim]);
  const std::array<std::array<int, 2>, 3> dims{{{m, k}, {k, n}, {m, n}}};
  for (size_t i = 0; i < 3; ++i) {
    table.add_start(matmul.operands[i]);
    for (const int dim : dims[i]) table.add(matmul.operands[i].access.strides[dim]);
  }
  int64_t tiles = std::min(table.sizes().most(trace::numel(ShapeRef(matmul.extents).slice(0, m))), most_blocks);
  for (const int dim : {m, n})
    tiles *= std::min(kernels::ceil_div(table.sizes().most(matmul.extents[dim]), kMatmulTile), most_blocks);
  return std::min(tiles, most_blocks);
}

}  // namespace

BatchCalls add_matmuls(TableWriter& table, const Batch& batch) {
  const auto small_count =
      std::ranges::count_if(batch.kernels, [&](const Kernel* each) { return is_small(table, *each); });
  BatchCalls calls;
  std::vector<const Kernel*> grouped;
  for (const Kernel* const matmul : batch.kernels) {
    const bool joins_group =
        static_cast<size_t>(small_count) >= tuning::kFewestMatmulsToGroup && is_small(table, *matmul);
    std::vector<GemmCall> gemms;
    if (!joins_group && has_known_layout(table, *matmul)) gemms = gemms_for(table, *matmul);
    if (gemms.empty()) {
      grouped.push_back(matmul);
      continue;
    }
    for (const Operand& operand : matmul->operands) table.add_start(operand);
    calls.gemms.insert(calls.gemms.end(), gemms.begin(), gemms.end());
  }
  if (grouped.empty()) return calls;
  calls.launches.push_back(table.add_launch(batch.device_kernel, grouped.size(), [&](size_t job) {
    return add_job(table, *grouped[job], most_blocks(table, batch, *grouped[job]));
  }));
  return calls;
}

}  // namespace weft::jit::cuda
