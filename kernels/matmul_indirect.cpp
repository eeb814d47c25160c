#include "kernels/matmul_indirect.hpp"

#include <algorithm>
#include <cstdlib>

#include "kernels/matmul_narrow.hpp"
#include "kernels/memory.hpp"
#include "kernels/tuning.hpp"

namespace weft::kernels {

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

std::pair<int64_t, int64_t> FlattenedDims::bounds() const {
  std::pair<int64_t, int64_t> bounds;
  for (const Dim& dim : std::span(dims_).first(rank_))
    (dim.stride < 0 ? bounds.first : bounds.second) += (dim.extent - 1) * dim.stride;
  return bounds;
}

// Each move to the next point is a step along one dim, which rewinds the dims inside it.
int64_t FlattenedDims::reach(int64_t count) const {
  int64_t reach = 0;
  int64_t rewind = 0;
  int64_t points_inside = 1;
  for (const Dim& dim : std::span(dims_).first(rank_)) {
    reach += ceil_div(count - 1, points_inside) * std::abs(dim.stride - rewind);
    rewind += (dim.extent - 1) * dim.stride;
    points_inside *= dim.extent;
  }
  const auto [lowest, highest] = bounds();
  return std::min(reach, highest - lowest);
}

ImplicitGemm::ImplicitGemm(const Multiplier& multiplier, Isa isa, MatmulDtypes dtypes, const View& a)
    : multiplier_(multiplier),
      isa_(isa),
      dtypes_(dtypes),
      pixels_(a.extents.slice(0, a.pixel_dims), a.strides.slice(0, a.pixel_dims)),
      window_(a.extents.slice(a.pixel_dims), a.strides.slice(a.pixel_dims)),
      is_transposed_(a.is_transposed) {}

// A packed b cannot be cut along k. The length of a part's k never depends on its m or n.
ImplicitGemm::Parts ImplicitGemm::parts_of(const Matmul& matmul) const {
  Matmul part = matmul;
  part.m = std::min(part.m, tuning::kIndirectRows);
  const bool widens_b = dtypes_.b != dtypes_.c;
  if (!part.b_is_packed) part.k = std::min(part.k, widens_b ? tuning::kMaxDepth : tuning::kIndirectSteps);
  int64_t wide_elements = 0;
  if (dtypes_.a != dtypes_.c) {
    int64_t most = is_transposed_ ? tuning::kIndirectSteps : tuning::kIndirectRows;
    while (most > tuning::kFewestWidenedPixels && pixels_.reach(most) > tuning::kWidenedStretch) most /= 2;
    int64_t& pixels = is_transposed_ ? part.k : part.m;
    pixels = std::min(pixels, most);
    const auto [lowest, highest] = window_.bounds();
    wide_elements = pixels_.reach(pixels) + highest - lowest + 1;
  }
  part.a = {.row_stride = part.k, .column_stride = 1};
  // It is widened in the order that it has in memory.
  if (widens_b)
    part.b = matmul.b.row_stride == 1 ? Matrix{.row_stride = 1, .column_stride = part.k}
                                      : Matrix{.row_stride = part.n, .column_stride = 1};

  const auto bytes = [](int64_t count, int64_t size) { return round_up(count * size, kAlignment); };
  Parts parts{.largest = part, .wide_a = bytes(part.m + part.k, sizeof(int64_t))};
  parts.wide_b = parts.wide_a + bytes(wide_elements, sizeof(float));
  parts.inner = parts.wide_b + bytes(widens_b ? part.k * part.n : 0, sizeof(float));
  return parts;
}

int64_t ImplicitGemm::scratch_bytes(const Matmul& matmul) const {
  const Parts parts = parts_of(matmul);
  // A shorter last part may be cut into deeper blocks.
  Matmul last = parts.largest;
  last.k = ((matmul.k - 1) % last.k) + 1;
  return parts.inner +
         std::max(multiplier_.indirect_scratch_bytes(parts.largest), multiplier_.indirect_scratch_bytes(last));
}

// Returns `wide`, and makes the offsets relative to it.
std::byte* ImplicitGemm::widen_a(std::byte* images, std::span<int64_t> pixel_offsets, std::byte* wide) const {
  const auto [first_pixel, last_pixel] = std::ranges::minmax(pixel_offsets);
  const auto [lowest, highest] = window_.bounds();
  const int64_t first = first_pixel + lowest;
  widen_matrix(isa_, dtypes_.a, {.data = images + (first * elementSize(dtypes_.a)), .column_stride = 1},
               {reinterpret_cast<float*>(wide), 0, 1}, 1, last_pixel + highest - first + 1);
  for (int64_t& offset : pixel_offsets) offset -= first;
  return wide;
}

// Returns `wide`, which gets the strides of the part's b.
std::byte* ImplicitGemm::widen_b(Matrix b, const Matmul& part, std::byte* wide) const {
  const MatrixView<float> target{reinterpret_cast<float*>(wide), part.b.row_stride, part.b.column_stride};
  if (b.row_stride != 1) {
    widen_matrix(isa_, dtypes_.b, b, target, part.k, part.n);
  } else {
    std::swap(b.row_stride, b.column_stride);
    widen_matrix(isa_, dtypes_.b, b, target.transposed(), part.n, part.k);
  }
  return wide;
}

void ImplicitGemm::multiply(const Matmul& matmul, int64_t first_row, int64_t first_step, std::byte* scratch) const {
  const Parts parts = parts_of(matmul);
  const Matmul& largest = parts.largest;
  const bool widens_a = dtypes_.a != dtypes_.c;
  auto* const rows = reinterpret_cast<int64_t*>(scratch);
  int64_t* const steps = rows + largest.m;
  Matmul part = largest;
  part.a.data = matmul.a.data;
  for (int64_t step = 0; step < matmul.k; step += largest.k) {
    part.k = std::min(largest.k, matmul.k - step);
    part.adds_to_c = matmul.adds_to_c || step > 0;
    (is_transposed_ ? pixels_ : window_).write_offsets(first_step + step, part.k, steps);
    if (widens_a && is_transposed_)
      part.a.data = widen_a(matmul.a.data, std::span(steps, part.k), scratch + parts.wide_a);
    Matrix b = matmul.b;
    b.data += step * b.row_stride * elementSize(dtypes_.b);
    part.b.data = dtypes_.b == dtypes_.c ? b.data : widen_b(b, part, scratch + parts.wide_b);

    for (int64_t row = 0; row < matmul.m; row += largest.m) {
      part.m = std::min(largest.m, matmul.m - row);
      part.c.data = matmul.c.data + (row * matmul.c.row_stride * elementSize(dtypes_.c));
      (is_transposed_ ? window_ : pixels_).write_offsets(first_row + row, part.m, rows);
      if (widens_a && !is_transposed_)
        part.a.data = widen_a(matmul.a.data, std::span(rows, part.m), scratch + parts.wide_a);
      multiplier_.multiply_indirect(part, {.rows = rows, .steps = steps}, scratch + parts.inner);
    }
  }
}

}  // namespace weft::kernels
