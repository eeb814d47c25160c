// Sampling images at given points. Each result is a weighted sum of the pixels round its point, which one gather reads.
#include "autograd/vjp.hpp"
#include "ops/composite.hpp"
#include "ops/images.hpp"
#include "ops/reductions.hpp"

namespace weft {
namespace {

enum class Interpolation : uint8_t { linear, nearest, cubic };
enum class Outside : uint8_t { zeros, border, reflection };

// The pixels along one axis that a point reads. They lie along a dim of their own.
struct Neighbours {
  Variable positions;  // Whole numbers, which may be outside the image.
  Variable weights;
};

class GridAxis {
 public:
  GridAxis(int64_t extent, Outside outside, bool align_corners)
      : extent_(extent), outside_(outside), align_corners_(align_corners) {}

  // `points` run from -1 to 1, and have size 1 in `dim`.
  Neighbours neighbours(const Variable& points, Interpolation interpolation, int dim) const {
    // PyTorch's order of operations, so that a point between two pixels rounds to the same one.
    const Variable scaled = (points + 1) * (number(points, align_corners_ ? extent_ - 1 : extent_) * 0.5);
    const Variable pixels = align_corners_ ? scaled : scaled - 0.5;
    // The cubic filter brings each pixel inside, and the others the point.
    const Variable x = interpolation == Interpolation::cubic ? pixels : brought_inside(pixels);
    if (interpolation == Interpolation::nearest)
      return {.positions = pointwise(ScalarOp::round, x.detached()),
              .weights = ad::with_zero_gradient(expand(ad::constant(x.dtype(), 1), x.shape()), x)};
    const int64_t radius = interpolation == Interpolation::cubic ? 2 : 1;
    const Variable offsets =
        runtime::along_dim(cast(Variable(trace::iota(kInt32, {2 * radius})), x.dtype()), dim, x.rank()) -
        static_cast<double>(radius - 1);
    const Variable below = pointwise(ScalarOp::floor, x.detached());
    // Each weight is a product of these two distances, so a small one keeps its digits.
    const Variable is_below = offsets <= zero_like(x);
    const Variable to_own_side = select(is_below, x - below, (below + 1) - x);
    const Variable to_other_side = select(is_below, (below + 1) - x, x - below);
    if (interpolation == Interpolation::linear) return {.positions = below + offsets, .weights = to_other_side};
    return {.positions = brought_inside(below + offsets),
            .weights = cubic_weights(to_own_side, to_other_side, offsets)};
  }

  Variable is_inside(const Variable& positions) const {
    return (zero_like(positions) <= positions) & (positions < number(positions, extent_));
  }

 private:
  static Variable number(const Variable& like, int64_t value) { return argument(value, like.dtype()); }

  // Keys's kernel, with a = -0.75.
  static Variable cubic_weights(const Variable& own, const Variable& other, const Variable& offsets) {
    constexpr double kA = -0.75;
    const Variable is_near = (zero_like(own) <= offsets) & (offsets <= ad::constant(own.dtype(), 1));
    return other * select(is_near, (own + 1) - (own * own * (kA + 2)), own * other * kA);
  }

  Variable reflected(const Variable& x) const {
    const int64_t length = align_corners_ ? extent_ - 1 : extent_;
    if (length == 0) return x;
    const double edge = align_corners_ ? 0 : -0.5;
    const Variable distance = select(x < ad::constant(x.dtype(), edge), edge - x, x - edge);
    const Variable phase = pointwise(ScalarOp::rem, distance, number(x, 2 * length));
    return select(phase < number(x, length), phase, number(x, 2 * length) - phase) + edge;
  }

  // A point on the border has no gradient, as in PyTorch. NaN goes to the first pixel.
  Variable brought_inside(const Variable& given) const {
    if (outside_ == Outside::zeros) return given;
    const Variable x = outside_ == Outside::reflection ? reflected(given) : given;
    const Variable last = number(x, extent_ - 1);
    return only_where(zero_like(x) < x, select(x < last, x, last));
  }

  int64_t extent_;
  Outside outside_;
  bool align_corners_;
};

}  // namespace

Tensor native::grid_sampler(const Tensor& input, const Tensor& grid, int64_t interpolation_mode, int64_t padding_mode,
                            bool align_corners) {
  const char* const op = "grid_sampler";
  const int axes = static_cast<int>(input.dim()) - 2;
  WEFT_CHECK((axes == 2 || axes == 3) && grid.dim() == input.dim() && grid.size(-1) == axes &&
                 runtime::may_equal(shape_of(grid)[0], shape_of(input)[0]) &&
                 trace::numel(shape_of(input).slice(2)) != 0,
             op, ": an input of shape ", input.sizes(), " does not suit a grid of shape ", grid.sizes());
  WEFT_CHECK(grid.dtype() == input.dtype(), op, ": the input is ", dtype_name(input.dtype()), ", but the grid is ",
             dtype_name(grid.dtype()));
  WEFT_CHECK(
      interpolation_mode >= 0 && interpolation_mode <= (axes == 2 ? 2 : 1) && padding_mode >= 0 && padding_mode <= 2,
      op, ": there is no interpolation mode ", interpolation_mode, " with padding mode ", padding_mode, " for ",
      input.dim(), " dims");
  runtime::check_same_device(op, input, grid);
  const Variable images = runtime::with_computed_sizes(op, runtime::read_floating(op, input, input.dtype()), 2);
  const Size& batch = images.shape()[0];
  const Size& channels = images.shape()[1];
  const Variable points = runtime::with_size(op, runtime::read_widened(grid, grid.dtype()), 0, batch);
  const Size count = trace::numel(ShapeRef(points.shape()).slice(1, axes));

  // These have the dims [N, 1, neighbours along each axis..., points].
  Shape lined_up(axes + 3, 1);
  lined_up.front() = batch;
  lined_up.back() = count;
  Variable index;
  Variable is_inside;
  Variable weights;
  for (int at = 0; at < axes; ++at) {
    const int64_t extent = input.size(2 + at);
    const GridAxis axis(extent, static_cast<Outside>(padding_mode), align_corners);
    const Variable coordinates =
        reshape(piece(points, {.dim = axes + 1, .start = axes - 1 - at, .length = 1}), lined_up);
    const Neighbours near = axis.neighbours(coordinates, static_cast<Interpolation>(interpolation_mode), 2 + at);
    const Variable is_valid = axis.is_inside(near.positions);
    const Variable whole = cast(cast(only_where(is_valid, near.positions), runtime::counting_dtype(extent)), kInt64);
    index = at == 0 ? whole : (index * argument(extent, kInt64)) + whole;
    is_inside = at == 0 ? is_valid : is_inside & is_valid;
    weights = at == 0 ? near.weights : weights * near.weights;
  }
  const Size reads = trace::numel(ShapeRef(index.shape()).slice(2));
  const Variable flat = reshape(images, {batch, channels, trace::numel(ShapeRef(images.shape()).slice(2))});
  const Variable pixels = gather(flat, 2, expand(reshape(index, {batch, 1, reads}), {batch, channels, reads}));
  const Variable terms = only_where(is_inside, reshape(pixels, trace::with_extent(index.shape(), 1, channels))) *
                         only_where(is_inside, weights);
  Shape shape{batch, channels};
  shape.insert(shape.end(), points.shape().begin() + 1, points.shape().end() - 1);
  return wrap(cast(reshape(reduce(ScalarOp::add, terms, trace::all_dims(2 + axes) & ~trace::all_dims(2), false), shape),
                   input.dtype()));
}

Tensor native::affine_grid_generator(const Tensor& theta, IntArrayRef size, bool align_corners) {
  const char* const op = "affine_grid_generator";
  runtime::check_floating(op, theta.dtype());
  const int64_t axes = std::ssize(size) - 2;
  WEFT_CHECK(
      (axes == 2 || axes == 3) && std::ranges::min(size) > 0 && theta.sizes() == IntArrayRef({size[0], axes, axes + 1}),
      op, ": maps of shape ", theta.sizes(), " do not suit results of shape ", size);
  trace::check_shape(op, size);
  Ints lined_up(axes + 2, 1);
  lined_up.front() = size[0];
  lined_up.back() = axes;
  const Variable maps = runtime::read_widened(theta, theta.dtype());
  const std::vector<Tensor> columns = wrap(maps).unbind(2);
  Tensor grid = columns.back().view(lined_up);
  for (int64_t at = 0; at < axes; ++at) {
    const int64_t extent = size[2 + at];
    const double reach = extent == 1 ? 0 : 1 - (align_corners ? 0 : 1 / static_cast<double>(extent));
    Ints along(axes + 1 - at, 1);
    along.front() = extent;
    grid = grid +
           (weft::linspace(-reach, reach, extent, grid.options()).view(along) * columns[axes - 1 - at].view(lined_up));
  }
  const Variable result = cast(runtime::read(grid), theta.dtype());
  keep_saved_constants(result, maps);
  return wrap(result);
}

}  // namespace weft
