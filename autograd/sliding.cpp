#include "autograd/sliding.hpp"

#include <algorithm>
#include <map>

#include "weft/error.hpp"

namespace weft::ad {
namespace {

using trace::with_extent;

Variable part_of(const Variable& source, int dim, int64_t start, int64_t length) {
  return source.shape()[dim] == length ? source : piece(source, {.dim = dim, .start = start, .length = length});
}

// One index of `dim`, without that dim.
Variable at_index(const Variable& source, int dim, int64_t index) {
  return reshape(part_of(source, dim, index, 1), trace::reduced_shape(source.shape(), trace::only_dim(dim), false));
}

Shape with_dim_split(ShapeRef shape, int dim, const Size& outer, const Size& inner) {
  Shape split = with_extent(shape, dim, outer);
  split.insert(split.begin() + dim + 1, inner);
  return split;
}

}  // namespace

void check_part_count(const char* op, int64_t count, const char* parts) {
  constexpr int64_t kMostParts = int64_t{1} << 22;
  WEFT_CHECK(count <= kMostParts, op, ": this would record ops for each of ", count, ' ', parts, ", and the most is ",
             kMostParts);
}

Variable framed(const Variable& source, int dim, int64_t before, int64_t extent, const Variable& filler) {
  const auto margin = [&](int64_t width) { return expand(filler, with_extent(source.shape(), dim, width)); };
  const int64_t first = std::clamp<int64_t>(before, 0, extent);
  const int64_t end = std::clamp<int64_t>(before + source.shape()[dim].constant(), first, extent);
  // Even an empty part stays, so that the source has a gradient.
  Variable kept = part_of(source, dim, end > first ? first - before : 0, end - first);
  if (first == 0 && end == extent) return kept;

  std::vector<Variable> parts;
  if (first > 0) parts.push_back(margin(first));
  parts.push_back(kept);
  if (end < extent) parts.push_back(margin(extent - end));
  return cat(parts, dim);
}

Variable interleaved(std::span<const Variable> phases, int dim) {
  if (phases.size() == 1) return phases.front();
  const Shape& shape = phases.front().shape();
  std::vector<Variable> columns;
  for (const Variable& phase : phases) columns.push_back(reshape(phase, with_dim_split(shape, dim, shape[dim], 1)));
  return reshape(cat(columns, dim + 1), with_extent(shape, dim, shape[dim] * std::ssize(phases)));
}

// Seen as rows of `step` indices, the dim has each tap in one column.
std::vector<Variable> taps_of(const Variable& source, int dim, const Sliding& sliding, int64_t before, int64_t count,
                              const Variable& filler) {
  check_part_count("a convolution or pool", sliding.taps, "taps");
  const int64_t step = count == 1 ? 1 : sliding.step;
  const int64_t rows = count + ((sliding.span() - 1) / step);
  const Variable whole = framed(source, dim, before, rows * step, filler);
  const Variable grid = step == 1 ? whole : reshape(whole, with_dim_split(whole.shape(), dim, rows, step));

  std::map<int64_t, Variable> columns;
  std::vector<Variable> taps;
  for (int64_t tap = 0; tap < sliding.taps; ++tap) {
    const int64_t index = tap * sliding.dilation;
    Variable& column = columns[index % step];
    if (!column) column = step == 1 ? grid : at_index(grid, dim + 1, index % step);
    taps.push_back(part_of(column, dim, index / step, count));
  }
  return taps;
}

Variable folded(const Variable& windows, int dim, int64_t step, int64_t dilation) {
  const int64_t count = windows.shape()[dim].constant();
  const Sliding sliding{
      .taps = windows.shape()[dim + 1].constant(), .step = count == 1 ? 1 : step, .dilation = dilation};
  const int64_t extent = sliding.extent_of(count);
  const Shape flat = trace::reduced_shape(windows.shape(), trace::only_dim(dim + 1), false);
  const bool abut = sliding.span() == sliding.taps && (count == 1 || step == sliding.taps);
  if (abut) return reshape(windows, with_extent(flat, dim, extent));

  check_part_count("a convolution", sliding.taps, "taps");
  const Variable zero = zero_like(windows);
  const int64_t rows = count + ((sliding.span() - 1) / sliding.step);
  std::map<int64_t, Variable> phases;
  for (int64_t tap = 0; tap < sliding.taps; ++tap) {
    const int64_t index = tap * dilation;
    const Variable term = framed(at_index(windows, dim + 1, tap), dim, index / sliding.step, rows, zero);
    Variable& sum = phases[index % sliding.step];
    sum = sum ? sum + term : term;
  }
  if (sliding.step == 1) return part_of(phases[0], dim, 0, extent);

  // Each run of phases that no tap meets is one block of zeros, so a long step costs no more to record.
  std::vector<Variable> columns;
  int64_t filled = 0;
  const auto fill_up_to = [&](int64_t phase) {
    if (filled < phase) columns.push_back(expand(zero, with_dim_split(flat, dim, rows, phase - filled)));
  };
  for (const auto& [phase, sum] : phases) {
    fill_up_to(phase);
    columns.push_back(reshape(sum, with_dim_split(flat, dim, rows, 1)));
    filled = phase + 1;
  }
  fill_up_to(sliding.step);
  return part_of(reshape(cat(columns, dim + 1), with_extent(flat, dim, rows * sliding.step)), dim, 0, extent);
}

}  // namespace weft::ad
