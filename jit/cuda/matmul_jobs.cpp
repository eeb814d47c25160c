// A matmul goes to cuBLASLt where possible, unless it is one of many small ones. The rest share one grid launch.
#include "jit/cuda/jobs.hpp"
#include "jit/tuning/cuda.hpp"
#include "kernels/cuda/gemm.hpp"
#include "kernels/memory.hpp"

namespace weft::jit::cuda {
namespace {

// Any bias follows a, b and c.
constexpr size_t kMatrices = 3;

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

// cuBLASLt batches over one dim, so it gets the largest, and each index of the other batch dims is a separate call.
// Returns no calls if cuBLASLt is unsuitable.
std::vector<LibraryLaunch> gemms_for(const TableWriter& table, const Kernel& matmul) {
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
  const bool has_bias = matmul.operands.size() > kMatrices;
  if (has_bias && table.plan().alignment_of(matmul.operands.back()) < kVectorBytes) return {};
  const auto alignment = [&](size_t operand) {
    const Operand& own = matmul.operands[operand];
    return static_cast<uint32_t>(table.plan().alignment_of(own, ShapeRef(own.access.strides).slice(0, m)));
  };
  const auto gemm =
      kernels::cuda::gemm_for(table.plan().options.device, {.operand_dtype = matmul.operands[0].dtype,
                                                            .result_dtype = matmul.operands[2].dtype,
                                                            .m = extents[m],
                                                            .n = extents[n],
                                                            .k = extents[k],
                                                            .batch = m > 0 ? extents[batch] : 1,
                                                            .a = matrix(0, m, k),
                                                            .b = matrix(1, k, n),
                                                            .c = matrix(2, m, n),
                                                            .has_bias = has_bias,
                                                            .alignments = {alignment(0), alignment(1), alignment(2)}});
  if (!gemm) return {};

  std::vector<LibraryLaunch> calls{
      {.call = gemm, .first_word = table.next_word(), .offsets = Ints(matmul.operands.size(), 0)}};
  for (int dim = 0; dim < m; ++dim) {
    if (dim == batch) continue;
    const int64_t before = std::ssize(calls);
    if (extents[dim] > tuning::kMostCallsForOneMatmul / before) return {};
    for (int64_t i = 0; i < before * (extents[dim] - 1); ++i) {
      LibraryLaunch next = calls[i];
      for (size_t operand = 0; operand < 3; ++operand)
        next.offsets[operand] += strides[operand][dim] * elementSize(matmul.operands[operand].dtype);
      calls.push_back(next);
    }
  }
  return calls;
}

int64_t add_job(TableWriter& table, const Kernel& matmul, int64_t tile, int64_t most_blocks) {
  const int m = trace::rank(matmul.extents) - 3;
  const int n = m + 1;
  const int k = m + 2;
  table.add_grid(matmul, m, kMatrices);
  for (const int dim : {m, n, k}) table.add(matmul.extents[dim]);
  const std::array<std::array<int, 2>, 3> dims{{{m, k}, {k, n}, {m, n}}};
  for (size_t i = 0; i < 3; ++i) {
    table.add_start(matmul.operands[i]);
    for (const int dim : dims[i]) table.add(matmul.operands[i].access.strides[dim]);
  }
  if (matmul.operands.size() > kMatrices) {
    table.add_start(matmul.operands.back());
  } else {
    table.add(0);
  }
  int64_t tiles = std::min(table.sizes().most(trace::numel(ShapeRef(matmul.extents).slice(0, m))), most_blocks);
  for (const int dim : {m, n})
    tiles *= std::min(kernels::ceil_div(table.sizes().most(matmul.extents[dim]), tile), most_blocks);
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
    std::vector<LibraryLaunch> gemms;
    if (!joins_group && has_known_layout(table, *matmul)) gemms = gemms_for(table, *matmul);
    if (gemms.empty()) {
      grouped.push_back(matmul);
      continue;
    }
    for (const Operand& operand : matmul->operands) table.add_start(operand);
    calls.library_calls.insert(calls.library_calls.end(), gemms.begin(), gemms.end());
  }
  if (grouped.empty()) return calls;
  const bool is_short =
      table.plan().device_kernels[batch.device_kernel].files[static_cast<size_t>(DeviceFile::short_matmuls)];
  const int64_t tile = is_short ? kShortMatmulTile : kMatmulTile;
  calls.launches.push_back(table.add_launch(batch.device_kernel, grouped.size(), [&](size_t job) {
    return add_job(table, *grouped[job], tile, most_blocks(table, batch, *grouped[job]));
  }));
  return calls;
}

}  // namespace weft::jit::cuda
