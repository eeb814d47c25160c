#include "jit/schedule/loop_order.hpp"

#include <algorithm>
#include <numeric>

#include "jit/schedule/library_kernel.hpp"
#include "kernels/memory.hpp"

namespace weft::jit {
namespace {

// Every back end keeps at least this many running sums along the dim that it vectorises.
constexpr int64_t kSumsAlongVector = 8;

void swap_dims(Kernel& kernel, int a, int b) {
  std::swap(kernel.extents[a], kernel.extents[b]);
  for (Operand& operand : kernel.operands) std::swap(operand.access.strides[a], operand.access.strides[b]);
}

void erase_dim(Kernel& kernel, int dim) {
  kernel.extents.erase(kernel.extents.begin() + dim);
  for (Operand& operand : kernel.operands) operand.access.strides.erase(operand.access.strides.begin() + dim);
}

// A double, since the product of planning sizes may overflow where that of real extents cannot.
double count_points(IntArrayRef extents) {
  double points = 1;
  for (const int64_t extent : extents) points *= static_cast<double>(extent);
  return points;
}

// Whether `dim` has smaller strides than the next dim, by a vote of the operands that move along both.
bool lies_inside_next(const Kernel& kernel, int dim) {
  int votes = 0;
  for (const Operand& operand : kernel.operands) {
    const int64_t own = planning_size(operand.access.strides[dim]);
    const int64_t next = planning_size(operand.access.strides[dim + 1]);
    if (operand.role != Role::index && own != 0 && next != 0) votes += own < next ? 1 : -1;
  }
  return votes > 0;
}

// Blocks cut the first dim. It must give threads enough to share, and not make each keep a large partial result.
void choose_block_dim(Kernel& kernel, const Target& target) {
  const Ints extents = planning_size(kernel.extents);
  const auto has_large_partial = [&](const Operand& operand) {
    if (operand.role != Role::reduce || operand.access.strides[0] != 0) return false;
    double results = 1;
    for (int dim = 1; dim < rank(extents); ++dim)
      results *= operand.access.strides[dim] != 0 ? static_cast<double>(extents[dim]) : 1;
    return results >= target.loops.large_partial_result;
  };
  if (rank(extents) == 1 || count_points(extents) < target.loops.fewest_points_to_reorder) return;
  const bool may_be_few =
      !kernel.extents[0].is_constant() && count_points(IntArrayRef(extents).slice(1)) >= target.loops.long_row;
  const auto shares_lines = [&](const Operand& operand) {
    const Shape& strides = operand.access.strides;
    return operand.role != Role::index && strides[0] == 1 && std::ranges::count(strides, 0) == 0;
  };
  const bool is_short =
      extents[0] < target.loops.shortest_block_dim ||
      (extents[0] < target.loops.shortest_contiguous_block_dim && std::ranges::any_of(kernel.operands, shares_lines));
  if (!is_short && !may_be_few && std::ranges::none_of(kernel.operands, has_large_partial)) return;
  for (int dim = 1; dim + 1 < rank(extents); ++dim) {
    const auto is_summed = [&](const Operand& operand) {
      return operand.role == Role::reduce && operand.access.strides[dim] == 0;
    };
    if (extents[dim] >= target.loops.long_block_dim && std::ranges::none_of(kernel.operands, is_summed))
      return move_dim(kernel, dim, 0);
  }
  const auto largest = static_cast<int>(std::ranges::max_element(extents) - extents.begin());
  move_dim(kernel, largest, 0);
}

// Blocks are kept short for the accuracy of a long sum, so a vector along the first dim may be only partly filled.
int64_t filled_lanes(const Kernel& kernel, IntArrayRef extents, int dim, int64_t lanes) {
  if (dim != 0) return lanes;
  auto rows = static_cast<double>(lanes);
  for (const Operand& operand : kernel.operands) {
    if (operand.role != Role::reduce || !is_number(operand.access.strides[0], 0)) continue;
    double terms_in_row = 1;
    for (int inner = 1; inner < rank(extents); ++inner)
      terms_in_row *= is_number(operand.access.strides[inner], 0) ? static_cast<double>(extents[inner]) : 1;
    rows = std::min(rows, kAccurateChain * kSumsAlongVector / terms_in_row);
  }
  return std::max<int64_t>(1, static_cast<int64_t>(rows));
}

// A stride with a large power of two in it reaches few sets of the L1 cache, so a row may not fit though it is short.
bool evicts_own_lines(const Operand& operand, int dim, int64_t extent) {
  const int64_t stride_bytes = planning_size(operand.access.strides[dim]) * elementSize(operand.dtype);
  const int64_t sets = kernels::kCacheWayBytes / std::gcd(stride_bytes, kernels::kCacheWayBytes);
  return sets * kernels::kCacheLine < kernels::kCacheWayBytes && extent > sets * kernels::kCacheWays;
}

double cycles_if_vectorised_along(const Kernel& kernel, IntArrayRef extents, int dim, const Target& target) {
  double per_vector = 0;
  double per_row = target.cycles.per_row;
  for (const Instruction& instruction : kernel.body) {
    if (instruction.opcode == Opcode::compute) per_vector += target.cycles.per_op * info(instruction.op).cost;
  }
  for (const Operand& operand : kernel.operands) {
    const Size& stride = operand.access.strides[dim];
    if (is_number(stride, 0)) {
      per_row += operand.role == Role::reduce ? target.cycles.per_fold : target.cycles.per_op;
    } else if (is_number(stride, 1) || operand.role == Role::index) {
      per_vector += target.cycles.per_access;
    } else {
      const bool misses = evicts_own_lines(operand, dim, extents[dim]);
      per_vector +=
          (misses ? target.cycles.per_conflict_miss : target.cycles.per_access) * static_cast<double>(target.lanes);
    }
  }
  const double rows = count_points(extents) / static_cast<double>(extents[dim]);
  const int64_t vectors = kernels::ceil_div(extents[dim], filled_lanes(kernel, extents, dim, target.lanes));
  return rows * (per_row + (per_vector * static_cast<double>(vectors)));
}

}  // namespace

void move_dim(Kernel& kernel, int from, int to) {
  for (; from < to; ++from) swap_dims(kernel, from, from + 1);
  for (; from > to; --from) swap_dims(kernel, from, from - 1);
}

void add_unit_dim(Kernel& kernel) {
  kernel.extents.insert(kernel.extents.begin(), 1);
  for (Operand& operand : kernel.operands) operand.access.strides.insert(operand.access.strides.begin(), 0);
}

void merge_dims(Kernel& kernel, int count, int first) {
  for (int dim = count - 1; dim >= first; --dim) {
    const auto walks_as_one = [&](const Operand& operand) {
      return operand.access.strides[dim] == operand.access.strides[dim + 1] * kernel.extents[dim + 1];
    };
    if (kernel.extents[dim] != 1) {
      if (dim + 1 == count || !std::ranges::all_of(kernel.operands, walks_as_one)) continue;
      kernel.extents[dim + 1] *= kernel.extents[dim];
    }
    erase_dim(kernel, dim);
    --count;
  }
}

void order_dims(Kernel& kernel) {
  for (int next = 1; next < rank(kernel.extents); ++next) {
    for (int dim = next - 1; dim >= 0 && lies_inside_next(kernel, dim); --dim) swap_dims(kernel, dim, dim + 1);
  }
  merge_dims(kernel, rank(kernel.extents));
  if (kernel.extents.empty()) add_unit_dim(kernel);
  kernel.vector_dim = rank(kernel.extents) - 1;
}

void order_loops(Kernel& kernel, const Target& target) {
  order_dims(kernel);
  choose_block_dim(kernel, target);
  choose_vector_dim(kernel, target);
}

void choose_vector_dim(Kernel& kernel, const Target& target, int first) {
  kernel.vector_dim = rank(kernel.extents) - 1;
  if (kernel.vector_dim <= first) return;
  const Ints extents = planning_size(kernel.extents);
  const auto cycles_along = [&](int dim) { return cycles_if_vectorised_along(kernel, extents, dim, target); };
  for (int dim = kernel.vector_dim - 1; dim >= first; --dim) {
    if (cycles_along(dim) < cycles_along(kernel.vector_dim)) kernel.vector_dim = dim;
  }
}

int choose_row_dim(ShapeRef extents, int vector_dim, const Target& target) {
  // Short dims inside the vectors' are the fields of records, which stay rows so that they can move together.
  if (rank(extents) < 3 || vector_dim != rank(extents) - 1) return kNone;
  int longest = kNone;
  bool is_innermost = true;
  int64_t points = planning_size(extents[vector_dim]);
  for (int dim = vector_dim - 1; dim >= 0 && points < target.loops.fewest_points_in_call; --dim) {
    points *= planning_size(extents[dim]);
    if (longest != kNone && planning_size(extents[dim]) <= 2 * planning_size(extents[longest])) continue;
    is_innermost = longest == kNone;
    longest = dim;
  }
  return is_innermost ? kNone : longest;
}

double estimate_cycles(const Kernel& kernel, IntArrayRef extents, const Target& target) {
  const double points = count_points(extents);
  if (points == 0) return 0;
  switch (kernel.kind) {
    case KernelKind::loop:
      return target.cycles.per_call + cycles_if_vectorised_along(kernel, extents, kernel.vector_dim, target);
    case KernelKind::matmul: {
      // Two fused multiply-adds a cycle, over whole vectors of n; and b is read at least once.
      const int64_t m = extents[rank(extents) - 3];
      const int64_t n = extents[rank(extents) - 2];
      const double padding = count_points({kernels::round_up(n, target.lanes), m + 4}) / count_points({n, m});
      return target.cycles.per_call + (points * padding / static_cast<double>(2 * target.lanes));
    }
    case KernelKind::pack: return target.cycles.per_call + (points / static_cast<double>(2 * extents[0]));
    case KernelKind::library: {
      const auto cleared = static_cast<double>(planning_size(kernel.library->cleared_elements()));
      return target.cycles.per_call + (points * kernel.library->cycles_per_point(target.lanes)) +
             (cleared / static_cast<double>(target.lanes) * target.cycles.per_access);
    }
    case KernelKind::join: break;
  }
  return 0;
}

ReductionShape reduction_shape(const Kernel& kernel, const Instruction& reduction, const Size& unit_rows,
                               const Size& block_units) {
  const Size block_rows = unit_rows * block_units;
  const Shape& strides = kernel.operands[reduction.port].access.strides;
  ReductionShape shape{.spans_blocks = strides[0] == 0 && block_rows != kernel.extents[0]};
  shape.is_row_wise = !shape.spans_blocks;
  // Blocks that are sized at run time are made short enough to be accurate, provided that a single unit is.
  const Size& chained_rows = block_units.is_constant() ? block_rows : unit_rows;
  Ints largest;
  for (int dim = 0; dim < rank(kernel.extents); ++dim) {
    if ((strides[dim] == 0) != (dim == kernel.vector_dim)) shape.is_row_wise = false;
    const Size& extent = dim == 0 ? chained_rows : kernel.extents[dim];
    largest.push_back(extent.is_constant() ? extent.constant() : upper_bound(extent));
  }
  shape.is_widened = reduction.dtype == kFloat32 && reduction.op == ScalarOp::add &&
                     chain_length(kernel, reduction, largest) > 2 * kAccurateChain;
  return shape;
}

int64_t chain_length(const Kernel& kernel, const Instruction& reduction, IntArrayRef extents) {
  const Shape& strides = kernel.operands[reduction.port].access.strides;
  int64_t chain = 1;
  for (int dim = 0; dim < rank(extents); ++dim) {
    if (!is_number(strides[dim], 0)) continue;
    const int64_t steps = dim == kernel.vector_dim ? kernels::ceil_div(extents[dim], kSumsAlongVector) : extents[dim];
    if (__builtin_mul_overflow(chain, steps, &chain) || chain > Size::kLargest) chain = Size::kLargest;
  }
  return chain;
}

}  // namespace weft::jit
