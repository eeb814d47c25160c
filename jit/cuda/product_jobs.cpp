// A product goes to cuBLAS if that can take it, unless it is one of many small ones. The rest share one launch.
#include "jit/cuda/jobs.hpp"
#include "jit/tuning/cuda.hpp"
#include "kernels/memory.hpp"

namespace weft::jit::cuda {
namespace {

using kernels::cuda::Gemm;

bool has_known_layout(const TableWriter& table, const Stage& product) {
  const auto is_known = [&](const Size& size) { return table.sizes().knows(size); };
  const auto has_known_place = [&](const Operand& operand) {
    const Access& access = operand.access;
    return std::ranges::all_of(access.strides, is_known) && is_known(access.offset) &&
           is_known(table.home_of(operand).offset) && std::ranges::all_of(access.shifts, is_known, &Shift::stride);
  };
  return std::ranges::all_of(product.extents, is_known) && std::ranges::all_of(product.operands, has_known_place);
}

bool is_small(const TableWriter& table, const Stage& product) {
  return table.sizes().most(trace::numel(product.extents)) <= tuning::kMostTermsInSmallMatmul &&
         table.sizes().most(product.extents.back()) <= tuning::kLongestSumInSmallMatmul;
}

// cuBLAS takes one dim of the batch, the largest. Each index of the others is a call.
std::vector<GemmCall> gemms_for(const TableWriter& table, const Stage& product) {
  const Ints extents = trace::values_at(product.extents, table.sizes().values());
  if (std::ranges::count(extents, 0) > 0) return {};
  std::array<Ints, 3> strides;
  for (size_t i = 0; i < 3; ++i)
    strides[i] = trace::values_at(product.operands[i].access.strides, table.sizes().values());
  const int m = trace::rank(extents) - 3;
  const int n = m + 1;
  const int k = m + 2;
  const auto batch = static_cast<int>(std::max_element(extents.begin(), extents.begin() + m) - extents.begin());
  const auto matrix = [&](int operand, int row, int column) {
    const Ints& own = strides[operand];
    return kernels::cuda::MatrixStrides{.row = own[row], .column = own[column], .batch = m > 0 ? own[batch] : 0};
  };
  const ScalarType dtype = product.operands.back().dtype;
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
    if (extents[dim] > tuning::kMostCallsForOneProduct / before) return {};
    for (int64_t i = 0; i < before * (extents[dim] - 1); ++i) {
      GemmCall next = calls[i];
      for (size_t operand = 0; operand < 3; ++operand)
        next.offsets[operand] += strides[operand][dim] * elementSize(dtype);
      calls.push_back(next);
    }
  }
  return calls;
}

int64_t add_job(TableWriter& table, const Stage& product, int64_t most_blocks) {
  const int m = trace::rank(product.extents) - 3;
  const int n = m + 1;
  const int k = m + 2;
  table.add_grid(product, m);
  for (const int dim : {m, n, k}) table.add(product.extents[dim]);
  const std::array<std::array<int, 2>, 3> dims{{{m, k}, {k, n}, {m, n}}};
  for (size_t i = 0; i < 3; ++i) {
    table.add_start(product.operands[i]);
    for (const int dim : dims[i]) table.add(product.operands[i].access.strides[dim]);
  }
  int64_t tiles = std::min(table.sizes().most(trace::numel(ShapeRef(product.extents).slice(0, m))), most_blocks);
  for (const int dim : {m, n})
    tiles *= std::min(kernels::ceil_div(table.sizes().most(product.extents[dim]), kProductTile), most_blocks);
  return std::min(tiles, most_blocks);
}

}  // namespace

BatchCalls add_products(TableWriter& table, const Batch& batch) {
  const auto small_count =
      std::ranges::count_if(batch.stages, [&](const Stage* each) { return is_small(table, *each); });
  BatchCalls calls;
  std::vector<const Stage*> grouped;
  for (const Stage* const product : batch.stages) {
    const bool joins_group =
        static_cast<size_t>(small_count) >= tuning::kFewestMatmulsToGroup && is_small(table, *product);
    std::vector<GemmCall> gemms;
    if (!joins_group && has_known_layout(table, *product)) gemms = gemms_for(table, *product);
    if (gemms.empty()) {
      grouped.push_back(product);
      continue;
    }
    for (const Operand& operand : product->operands) table.add_start(operand);
    calls.gemms.insert(calls.gemms.end(), gemms.begin(), gemms.end());
  }
  if (grouped.empty()) return calls;
  const std::optional<Launch> launch = table.add_launch(batch.kernel, grouped.size(), [&](size_t job) {
    return add_job(table, *grouped[job], most_blocks(table, batch, *grouped[job]));
  });
  if (launch) calls.launches.push_back(*launch);
  return calls;
}

}  // namespace weft::jit::cuda
