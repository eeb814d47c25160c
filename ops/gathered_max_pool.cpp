#include "ops/gathered_max_pool.hpp"

#include <algorithm>

#include "runtime/tensor/arguments.hpp"

namespace weft::ops {
namespace {

Variable int64_of(const Size& value) { return runtime::size_argument(value, kInt64); }

Variable clamped_below(const Variable& index, const Size& extent) {
  return pointwise(ScalarOp::min, pointwise(ScalarOp::max, index, int64_of(0)), int64_of(extent - 1));
}

// Every row's number as a column, or every column's as a row.
Variable numbers_along(int axis, const Size& extent) {
  return Variable(trace::iota(kInt64, axis == 0 ? Shape{extent, 1} : Shape{extent}));
}

// The elements of each image at a plane of rows and columns.
Variable pixels_at(const Variable& images, const Variable& row, const Variable& column) {
  const Shape& shape = images.shape();
  const Variable plane = (row * int64_of(shape[3])) + column;
  const Size count = trace::numel(plane.shape());
  const Variable pixels = gather(reshape(images, {shape[0], shape[1], shape[2] * shape[3]}), 2,
                                 expand(reshape(plane, {count}), {shape[0], shape[1], count}));
  return reshape(pixels, {shape[0], shape[1], plane.shape()[0], plane.shape()[1]});
}

// No two pixels of a window have the same code.
Variable code_of(const Variable& row, const Variable& column, const Axes& axes) {
  const Variable width = int64_of(axes[1].window.size);
  const Variable down = pointwise(ScalarOp::rem, row, int64_of(axes[0].window.size));
  return cast((down * width) + pointwise(ScalarOp::rem, column, width), kInt8);
}

struct Winners {
  Variable values;
  Variable codes;
};

// An offset that lies in the padding repeats the nearest pixel, which is in the window too. That changes neither the
// first of the largest nor the last NaN.
Winners find_winners(const Variable& images, const Axes& axes) {
  const Shape& shape = images.shape();
  const Shape pooled{shape[0], shape[1], axes[0].count_in(shape[2]), axes[1].count_in(shape[3])};
  const auto pixels_along = [&](int at, int64_t offset) {
    const Variable starts = numbers_along(at, pooled[2 + at]) * int64_of(axes.at(at).window.stride);
    return clamped_below(starts + int64_of(offset - axes.at(at).before), shape[2 + at]);
  };
  Winners best;
  for (int64_t offset = 0; offset < axes[0].window.size * axes[1].window.size; ++offset) {
    const Variable row = pixels_along(0, offset / axes[1].window.size);
    const Variable column = pixels_along(1, offset % axes[1].window.size);
    Winners next{.values = pixels_at(images, row, column), .codes = code_of(row, column, axes)};
    if (best.values) {
      const Variable wins = (best.values < next.values) | is_nan(next.values);
      next = {.values = select(wins, next.values, best.values), .codes = select(wins, next.codes, best.codes)};
    }
    best = std::move(next);
  }
  return best;
}

}  // namespace

bool suits_gathered_max_pool(const Axes& axes) {
  constexpr int64_t kMostPixelsInWindow = 25;
  const auto is_plain = [](const Axis& axis) {
    return axis.window.dilation == 1 && axis.before >= 0 && std::max(axis.before, axis.after) < axis.window.size;
  };
  const auto overlaps = [](const Axis& axis) { return axis.window.size > axis.window.stride; };
  return std::ranges::all_of(axes, is_plain) && std::ranges::any_of(axes, overlaps) &&
         axes[0].window.size * axes[1].window.size <= kMostPixelsInWindow;
}

Variable gathered_max_pool(const Variable& images, const Axes& axes) { return find_winners(images, axes).values; }

Variable gathered_max_pool_gradient(const Variable& images, const Variable& gradient, const Axes& axes) {
  struct Windows {
    Variable numbers;
    Variable hold_pixel;
  };
  const Shape& shape = images.shape();
  const std::array pixels{numbers_along(0, shape[2]), numbers_along(1, shape[3])};
  std::array<std::vector<Windows>, 2> candidates;
  for (const int at : {0, 1}) {
    const auto [size, stride, dilation] = axes.at(at).window;
    const Size& count = gradient.shape()[2 + at];
    const Variable padded = pixels.at(at) + int64_of(axes.at(at).before);
    for (int64_t earlier = 0; earlier * stride < size; ++earlier) {
      const Variable wanted = (padded / int64_of(stride)) - int64_of(earlier);
      const Variable window = clamped_below(wanted, count);
      candidates.at(at).push_back(
          {window, (window == wanted) & (padded < (window * int64_of(stride)) + int64_of(size))});
    }
  }

  const Variable winners = find_winners(images, axes).codes;
  const Variable own_code = code_of(pixels[0], pixels[1], axes);
  Variable total;
  for (const Windows& down : candidates[0]) {
    for (const Windows& across : candidates[1]) {
      const Variable code = select(down.hold_pixel & across.hold_pixel, own_code, ad::constant(kInt8, -1));
      const Variable share = only_where(pixels_at(winners, down.numbers, across.numbers) == code,
                                        pixels_at(gradient, down.numbers, across.numbers));
      total = total ? total + share : share;
    }
  }
  return total;
}

}  // namespace weft::ops
