#include "kernels/matmul_indirect.hpp"

#include <algorithm>

#include "kernels/memory.hpp"
#include "kernels/tuning.hpp"

namespace weft::kernels {
namespace {

// The largest part that is multiplied at once. A packed b cannot be cut along k.
Matmul largest_part(Matmul matmul) {
  matmul.m = std::min(matmul.m, tuning::kIndirectRows);
  if (!matmul.b_is_packed) matmul.k = std::min(matmul.k, tuning::kIndirectSteps);
  matmul.a = {.data = matmul.a.data, .row_stride = matmul.k, .column_stride = 1};
  return matmul;
}

int64_t table_bytes(const Matmul& part) { return round_up((part.m + part.k) * int64_t{sizeof(int64_t)}, kAlignment); }

}  // namespace

FlattenedDims::FlattenedDims(IntArrayRef extents, IntArrayRef strides) {
  for (size_t dim = extents.size(); dim-- > 0;) {
    if (extents[dim] == 1) continue;
    Dim& outermost = dims_[rank_ - 1];
    if (outermost.extent == 1) {
      outermost = {.extent = extents[dim], .stride = strides[dim]};
    } else if (strides[dim] == outermost.extent * outermost.stride) {
      outermost.extent *= extents[dim];
    } else {
      dims_.at(rank_++) = {.extent = extents[dim], .stride = strides[dim]};
    }
  }
}

void FlattenedDims::write_offsets(int64_t first, int64_t count, int64_t* offsets) const {
  std::array<int64_t, kMostDims> index{};
  int64_t offset = 0;
  for (size_t dim = 0; dim < rank_; ++dim) {
    index[dim] = first % dims_[dim].extent;
    first /= dims_[dim].extent;
    offset += index[dim] * dims_[dim].stride;
  }
  const Dim& inner = dims_[0];
  while (count > 0) {
    const int64_t steps = std::min(count, inner.extent - index[0]);
    for (int64_t step = 0; step < steps; ++step) *offsets++ = offset + (step * inner.stride);
    count -= steps;
    offset -= std::exchange(index[0], 0) * inner.stride;
    for (size_t dim = 1; dim < rank_; ++dim) {
      offset += dims_[dim].stride;
      if (++index[dim] < dims_[dim].extent) break;
      offset -= dims_[dim].extent * dims_[dim].stride;
      index[dim] = 0;
    }
  }
}

int64_t im2col_scratch_bytes(const Multiplier& multiplier, const Matmul& matmul) {
  Matmul part = largest_part(matmul);
  const int64_t tables = table_bytes(part);
  // A shorter last part may be cut into deeper blocks.
  int64_t bytes = multiplier.indirect_scratch_bytes(part);
  part.k = ((matmul.k - 1) % part.k) + 1;
  bytes = std::max(bytes, multiplier.indirect_scratch_bytes(part));
  return tables + bytes;
}

void multiply_im2col(const Multiplier& multiplier, int64_t element_bytes, const Matmul& matmul, const IndirectMatrix& a,
                     int64_t first_row, std::byte* scratch) {
  const Matmul largest = largest_part(matmul);
  auto* const rows = reinterpret_cast<int64_t*>(scratch);
  int64_t* const steps = rows + largest.m;
  Matmul part = largest;
  for (int64_t step = 0; step < matmul.k; step += largest.k) {
    part.k = std::min(largest.k, matmul.k - step);
    part.b.data = matmul.b.data + (step * matmul.b.row_stride * element_bytes);
    part.adds_to_c = matmul.adds_to_c || step > 0;
    a.steps.write_offsets(step, part.k, steps);
    for (int64_t row = 0; row < matmul.m; row += largest.m) {
      part.m = std::min(largest.m, matmul.m - row);
      part.c.data = matmul.c.data + (row * matmul.c.row_stride * element_bytes);
      a.rows.write_offsets(first_row + row, part.m, rows);
      multiplier.multiply_indirect(part, {.rows = rows, .steps = steps}, scratch + table_bytes(largest));
    }
  }
}

}  // namespace weft::kernels
