#include "ops/windows.hpp"

#include <algorithm>
#include <map>

#include "ops/rearrange.hpp"
#include "weft/error.hpp"

namespace weft::ops {
namespace {

using trace::with_extent;

Variable part_of(const Variable& source, int dim, int64_t start, const Size& length) {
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

// A single window ignores the stride. Setting it to 1 avoids nodes or padding in proportion to a huge stride.
Axis Axis::covering(Window window, int64_t before, int64_t count, int64_t extent) {
  if (count == 1) window.stride = 1;
  return {.window = window, .before = before, .after = window.extent_of(count).constant() - before - extent};
}

Attributes attributes_of(const Axes& axes) {
  const auto& [down, across] = axes;
  return {{"kernel", down.window.size, across.window.size},
          {"stride", down.window.stride, across.window.stride},
          {"dilation", down.window.dilation, across.window.dilation},
          {"pad_before", down.before, across.before},
          {"pad_after", down.after, across.after}};
}

Shape windowed_shape(const ShapeRule& rule, ShapeRef images, int first_dim, const Axes& axes) {
  Shape shape = trace::to_shape(images);
  for (int dim = first_dim; const Axis& axis : axes) {
    if (rule.result() != nullptr) rule.equal(images[dim], axis.extent_of((*rule.result())[dim]));
    shape[dim] = rule.result() != nullptr ? (*rule.result())[dim] : axis.count_in(images[dim]);
    ++dim;
  }
  return shape;
}

void check_part_count(const char* op, int64_t count, const char* parts) {
  constexpr int64_t kMostParts = int64_t{1} << 22;
  WEFT_CHECK(count <= kMostParts, op, ": this would record ops for each of ", count, ' ', parts, ", and the most is ",
             kMostParts);
}

// It pads before it cuts, so that a cut may be longer than the source.
Variable pad(const Variable& source, int dim, int64_t before, int64_t after, const Variable& filler) {
  const Variable whole =
      runtime::padded(source, dim, std::max<int64_t>(before, 0), std::max<int64_t>(after, 0), filler);
  return part_of(whole, dim, std::max<int64_t>(-before, 0), source.shape()[dim] + before + after);
}

Variable interleaved(std::span<const Variable> phases, int dim) {
  if (phases.size() == 1) return phases.front();
  const Shape& shape = phases.front().shape();
  std::vector<Variable> columns;
  for (const Variable& phase : phases) columns.push_back(reshape(phase, with_dim_split(shape, dim, shape[dim], 1)));
  return reshape(cat(columns, dim + 1), with_extent(shape, dim, shape[dim] * std::ssize(phases)));
}

// The dim is reshaped to rows of `stride` indices. Each kernel offset is then a contiguous range of one column.
std::vector<Variable> shifted_views(const Variable& source, int dim, const Axis& axis, const Variable& filler) {
  const Window& window = axis.window;
  const int64_t stride = window.stride;
  const int64_t extra_rows = (window.span() - 1) / stride;
  const Size count = axis.count_in(source.shape()[dim]);
  const Variable whole =
      pad(source, dim, axis.before, axis.after + ((extra_rows + 1) * stride) - window.span(), filler);
  const Variable grid =
      stride == 1 ? whole : reshape(whole, with_dim_split(whole.shape(), dim, count + extra_rows, stride));

  std::map<int64_t, Variable> columns;
  std::vector<Variable> views;
  for (int64_t offset = 0; offset < window.size; ++offset) {
    const int64_t index = offset * window.dilation;
    Variable& column = columns[index % stride];
    if (!column) column = stride == 1 ? grid : at_index(grid, dim + 1, index % stride);
    views.push_back(part_of(column, dim, index / stride, count));
  }
  return views;
}

Variable col2im(const Variable& windows, int dim, const Window& window) {
  const Size count = windows.shape()[dim];
  const int64_t stride = window.stride;
  const Size extent = window.extent_of(count);
  const Shape flat = trace::reduced_shape(windows.shape(), trace::only_dim(dim + 1), false);
  const bool abut = window.span() == window.size && (count == 1 || stride == window.size);
  if (abut) return reshape(windows, with_extent(flat, dim, extent));

  const Variable zero = zero_like(windows);
  const int64_t extra_rows = (window.span() - 1) / stride;
  const Size rows = count + extra_rows;
  std::map<int64_t, Variable> phases;
  for (int64_t offset = 0; offset < window.size; ++offset) {
    const int64_t index = offset * window.dilation;
    const Variable term =
        pad(at_index(windows, dim + 1, offset), dim, index / stride, extra_rows - (index / stride), zero);
    Variable& sum = phases[index % stride];
    sum = sum ? sum + term : term;
  }
  if (stride == 1) return phases[0];

  // Each run of phases that no window meets is one block of zeros, so a long stride costs no more to compile.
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
  fill_up_to(stride);
  return part_of(reshape(cat(columns, dim + 1), with_extent(flat, dim, rows * stride)), dim, 0, extent);
}

}  // namespace weft::ops
