// Reductions and softmax.
#include "ops/reductions.hpp"

#include "autograd/vjp.hpp"
#include "ops/complex_arithmetic.hpp"
#include "ops/indexing.hpp"
#include "ops/native.hpp"

namespace weft {
namespace runtime {

DimSet reduced_dims(const char* op, const Tensor& input, IntArrayRef dims) {
  return dims.empty() ? trace::all_dims(trace::rank(shape_of(input))) : listed_dims(op, dims, input.dim());
}

Size reduced_count(const Tensor& input, DimSet dims) {
  return trace::numel(trace::reduced_shape(shape_of(input), ~dims, false));
}

Variable read_widened(const Tensor& input, ScalarType dtype) {
  return cast(cast(read(input), dtype), compute_dtype(dtype));
}

Variable check_not_empty(const char* op, const Tensor& input, DimSet dims) {
  const Size count = reduced_count(input, dims);
  WEFT_CHECK(may_be_at_most(1, count), op, ": cannot reduce an empty dim of shape ", input.sizes());
  return check_at_most(op, "cannot reduce an empty dim", 1, count);
}

Variable read_floating(const char* op, const Tensor& input, ScalarType dtype) {
  check_floating(op, dtype);
  return read_widened(input, dtype);
}

}  // namespace runtime

namespace {

using ad::Vjp;
using ad::VjpContext;
using runtime::check_not_empty;
using runtime::read_floating;
using runtime::read_widened;
using runtime::reduced_count;
using runtime::reduced_dims;
using runtime::under;

Tensor extreme(const char* name, ScalarOp op, const Tensor& input, IntArrayRef dims, bool keepdim) {
  const DimSet set = reduced_dims(name, input, dims);
  const Variable check = check_not_empty(name, input, set);
  Variable values = read_widened(input, input.dtype());
  // As in PyTorch, a NaN along a dim gives a gradient of NaN to all the elements that it was chosen from.
  if (values.grad_node && !dims.empty()) {
    const Variable result = reduce(op, values.detached(), set, true);
    const Variable factor = select(is_nan(result), result, ad::constant(values.dtype(), 1));
    values = ad::with_gradient_of(values, values * factor);
  }
  return wrap(cast(under(check, reduce(op, values, set, keepdim)), input.dtype()));
}

// The index of the first extreme or NaN, along one dim or in row-major order over all dims. It keeps the reduced dims.
Variable index_of_extreme(const char* name, ScalarOp op, const Tensor& input, DimSet dims) {
  const Variable check = check_not_empty(name, input, dims);
  const Variable values = read_widened(input, input.dtype()).detached();
  const Variable is_extreme = (values == reduce(op, values, dims, true)) | is_nan(values);
  const trace::Size count = reduced_count(input, dims);
  const ScalarType dtype = runtime::counting_dtype(count);
  const Variable positions(trace::iota(dtype, trace::reduced_shape(shape_of(input), ~dims, true)));
  // Other elements count as the last index, so that range analysis can prove the result within the dim.
  const Variable last = runtime::size_argument(count - 1, dtype);
  const Variable first = reduce(ScalarOp::min, select(is_extreme, positions, last), dims, true);
  // If the dim turns out empty, the min is its identity, which is out of range.
  return cast(check ? under(check, only_where(first <= last, first)) : first, kInt64);
}

Tensor arg_extreme(const char* name, ScalarOp op, const Tensor& input, optional<int64_t> dim, bool keepdim) {
  WEFT_CHECK(input.dtype() != kBool, name, ": bool tensors are not supported");
  const DimSet dims = reduced_dims(name, input, dim ? IntArrayRef(*dim) : IntArrayRef());
  return wrap(reshape(index_of_extreme(name, op, input, dims), trace::reduced_shape(shape_of(input), dims, keepdim)));
}

// The values are gathered, so that only the chosen element gets the gradient.
std::tuple<Tensor, Tensor> extreme_and_index(const char* name, ScalarOp op, const Tensor& input, int64_t dim,
                                             bool keepdim) {
  const DimSet dims = reduced_dims(name, input, dim);
  const Variable positions = index_of_extreme(name, op, input, dims);
  const Variable values =
      input.dim() == 0 ? read(input)
                       : runtime::gather_checked(read(input), runtime::wrap_dim(name, dim, input.dim()), positions);
  const Shape shape = trace::reduced_shape(shape_of(input), dims, keepdim);
  return {wrap(reshape(values, shape)), wrap(reshape(positions, shape))};
}

// As in PyTorch, uint8 stays uint8.
Tensor any_or_all(bool is_all, const Tensor& input, DimSet dims, bool keepdim) {
  const Variable is_true = cast(read(input), kBool);
  const Variable most = reduce(ScalarOp::max, cast(is_all ? ~is_true : is_true, kInt32), dims, keepdim);
  const Variable found = zero_like(most) < most;
  return wrap(cast(is_all ? ~found : found, input.dtype() == kUInt8 ? kUInt8 : kBool));
}

Variable sum_along(const Variable& values, int dim) {
  return values.rank() == 0 ? values : reduce(ScalarOp::add, values, trace::only_dim(dim), true);
}

Variable less_its_max(const Variable& values, int dim) {
  const Variable plain = values.detached();
  return plain - (values.rank() == 0 ? plain : reduce(ScalarOp::max, plain, trace::only_dim(dim), true));
}

constexpr Vjp kSoftmax{.saved = {.operands = 0, .result = true}, .apply = [](const VjpContext& at) -> ad::Gradients {
                         return at.result * (at.gradient - sum_along(at.gradient * at.result, at.attribute()));
                       }};

constexpr Vjp kLogSoftmax{.saved = {.operands = 0, .result = true}, .apply = [](const VjpContext& at) -> ad::Gradients {
                            return at.gradient -
                                   (pointwise(ScalarOp::exp, at.result) * sum_along(at.gradient, at.attribute()));
                          }};

}  // namespace

Variable runtime::as_softmax_of(const Variable& probabilities, const Variable& logits, int dim) {
  return with_vjp(kSoftmax, probabilities, logits, dim);
}

Tensor native::sum(const Tensor& input, OptionalIntArrayRef dims, bool keepdim, optional<ScalarType> dtype) {
  const ScalarType result = dtype.value_or(isIntegralType(input.scalar_type(), true) ? kInt64 : input.scalar_type());
  return wrap(
      cast(reduce(ScalarOp::add, read_widened(input, result), reduced_dims("sum", input, dims), keepdim), result));
}

Tensor native::mean(const Tensor& input, OptionalIntArrayRef dims, bool keepdim, optional<ScalarType> dtype) {
  const ScalarType result = dtype.value_or(input.scalar_type());
  const DimSet set = reduced_dims("mean", input, dims);
  if (!isComplexType(result)) runtime::check_floating("mean", result);
  const Variable total = reduce(ScalarOp::add, read_widened(input, result), set, keepdim);
  return wrap(cast(runtime::quotient(total, runtime::size_argument(reduced_count(input, set), total.dtype())), result));
}

Tensor native::sum(const Tensor& input, optional<ScalarType> dtype) { return input.sum(IntArrayRef(), false, dtype); }
Tensor native::mean(const Tensor& input, optional<ScalarType> dtype) { return input.mean(IntArrayRef(), false, dtype); }

Tensor native::cumsum(const Tensor& input, int64_t dim, optional<ScalarType> dtype) {
  const ScalarType result = dtype.value_or(isIntegralType(input.scalar_type(), true) ? kInt64 : input.scalar_type());
  const int at = runtime::wrap_dim("cumsum", dim, input.dim());
  const Variable terms = read_widened(input, result);
  return wrap(cast(input.dim() == 0 ? terms : ad::cumsum(terms, at), result));
}

Tensor native::trace(const Tensor& input) {
  WEFT_CHECK(input.dim() == 2, "trace: needs a matrix, but the shape is ", input.sizes());
  return input.diagonal().sum();
}

Tensor native::amax(const Tensor& input, IntArrayRef dims, bool keepdim) {
  return extreme("amax", ScalarOp::max, input, dims, keepdim);
}
Tensor native::amin(const Tensor& input, IntArrayRef dims, bool keepdim) {
  return extreme("amin", ScalarOp::min, input, dims, keepdim);
}

std::tuple<Tensor, Tensor> native::max(const Tensor& input, int64_t dim, bool keepdim) {
  return extreme_and_index("max", ScalarOp::max, input, dim, keepdim);
}
std::tuple<Tensor, Tensor> native::min(const Tensor& input, int64_t dim, bool keepdim) {
  return extreme_and_index("min", ScalarOp::min, input, dim, keepdim);
}

Tensor native::max(const Tensor& input) { return input.amax(); }
Tensor native::min(const Tensor& input) { return input.amin(); }

Tensor native::argmax(const Tensor& input, optional<int64_t> dim, bool keepdim) {
  return arg_extreme("argmax", ScalarOp::max, input, dim, keepdim);
}
Tensor native::argmin(const Tensor& input, optional<int64_t> dim, bool keepdim) {
  return arg_extreme("argmin", ScalarOp::min, input, dim, keepdim);
}

Tensor native::any(const Tensor& input) { return any_or_all(false, input, reduced_dims("any", input, {}), false); }
Tensor native::all(const Tensor& input) { return any_or_all(true, input, reduced_dims("all", input, {}), false); }

Tensor native::any(const Tensor& input, IntArrayRef dims, bool keepdim) {
  return any_or_all(false, input, runtime::listed_dims("any", dims, input.dim()), keepdim);
}
Tensor native::all(const Tensor& input, IntArrayRef dims, bool keepdim) {
  return any_or_all(true, input, runtime::listed_dims("all", dims, input.dim()), keepdim);
}

Tensor native::softmax(const Tensor& input, int64_t dim, optional<ScalarType> dtype) {
  const ScalarType result = dtype.value_or(input.scalar_type());
  const int at = runtime::wrap_dim("softmax", dim, input.dim());
  const Variable logits = read_floating("softmax", input, result);
  const Variable weights = pointwise(ScalarOp::exp, less_its_max(logits, at));
  return wrap(cast(with_vjp(kSoftmax, weights * (1 / sum_along(weights, at)), logits, at), result));
}

Tensor native::log_softmax(const Tensor& input, int64_t dim, optional<ScalarType> dtype) {
  const ScalarType result = dtype.value_or(input.scalar_type());
  const int at = runtime::wrap_dim("log_softmax", dim, input.dim());
  const Variable logits = read_floating("log_softmax", input, result);
  const Variable shifted = less_its_max(logits, at);
  const Variable log_total = pointwise(ScalarOp::log, sum_along(pointwise(ScalarOp::exp, shifted), at));
  return wrap(cast(with_vjp(kLogSoftmax, shifted - log_total, logits, at), result));
}

}  // namespace weft
