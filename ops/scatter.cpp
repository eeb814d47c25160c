// Writing and adding by index tensors.
#include <functional>
#include <vector>

#include "autograd/vjp.hpp"
#include "ops/indexing.hpp"
#include "ops/native.hpp"
#include "ops/scatter_reduce.hpp"

namespace weft {
namespace {

using runtime::at_least_1d;
using runtime::read_index;

using Combine = std::function<Variable(const Variable& base, int dim, const Variable& index, const Variable& values)>;

Variable read_source(const char* op, const Tensor& target, const Tensor& source) {
  WEFT_CHECK(source.dtype() == target.dtype(), op, ": the source is ", dtype_name(source.dtype()),
             ", but the tensor is ", dtype_name(target.dtype()));
  return at_least_1d(runtime::as_operand(op, runtime::device_of(target), read(source)));
}

Tensor wrap_like(const Tensor& model, const Variable& elements, IntArrayRef order = {}) {
  return runtime::TensorImpl::make(reshape(elements, shape_of(model)), order);
}

// `base`, with `part` written over its leading block. A part that is too large is already poisoned, and is cropped.
Variable with_leading_block(Variable base, Variable part) {
  if (part.shape() == base.shape()) return part;
  std::vector<Variable> enclosing;
  for (int dim = 0; dim < part.rank(); ++dim) {
    part = runtime::resized(part, dim, min(part.shape()[dim], base.shape()[dim]));
    enclosing.push_back(base);
    base = runtime::resized(base, dim, part.shape()[dim]);
  }
  for (int dim = part.rank() - 1; dim >= 0; --dim) {
    part = overwrite(enclosing[dim], {.dim = dim, .start = 0, .length = part.shape()[dim]}, part);
  }
  return part;
}

// The index may be smaller than the source in any dim, and than the target in any but `dim`.
Tensor scatter_elements(const char* op, const Combine& combine, const Tensor& target, int64_t dim, const Tensor& index,
                        const Variable& source) {
  const int at = runtime::wrap_dim(op, dim, target.dim());
  runtime::check_same_device(op, target, index);
  const Variable base = at_least_1d(read(target));
  // As in PyTorch, an empty index may have any shape and dtype.
  if (trace::numel(shape_of(index)) == 0) return wrap_like(target, ad::with_zero_gradient(base, source));

  const Variable positions = read_index(op, index, base.shape()[at]);
  const Shape& shape = positions.shape();
  bool fits = positions.rank() == base.rank() && positions.rank() == source.rank();
  for (int each = 0; fits && each < positions.rank(); ++each) {
    fits = runtime::may_be_at_most(shape[each], source.shape()[each]) &&
           (each == at || runtime::may_be_at_most(shape[each], base.shape()[each]));
  }
  WEFT_CHECK(fits, op, ": an index of shape ", index.sizes(), " does not fit a source of shape ",
             IntArrayRef(runtime::resolve(source.shape())), " and a tensor of shape ", target.sizes(), " along dim ",
             dim);
  const Variable indexed = runtime::leading_block(op, base, shape, ~trace::only_dim(at));
  const Variable values = runtime::leading_block(op, source, shape, trace::all_dims(source.rank()));
  return wrap_like(target, with_leading_block(base, combine(indexed, at, positions, values)));
}

// One index for each whole slice of `source`.
Tensor scatter_slices(const char* op, const Combine& combine, const Tensor& target, int64_t dim, const Tensor& index,
                      const Variable& source) {
  const int at = runtime::wrap_dim(op, dim, target.dim());
  runtime::check_same_device(op, target, index);
  WEFT_CHECK(index.dim() <= 1, op, ": the index must be a vector, but its shape is ", index.sizes());
  const Variable base = at_least_1d(read(target));
  const Shape shape = trace::with_extent(base.shape(), at, trace::numel(shape_of(index)));
  WEFT_CHECK(runtime::may_equal(source.shape(), shape), op, ": the source must have shape ",
             IntArrayRef(runtime::resolve(shape)), ", but it has ", IntArrayRef(runtime::resolve(source.shape())));
  const Variable positions = runtime::along_dim(read_index(op, index, base.shape()[at]), at, base.rank());
  return wrap_like(target, combine(base, at, positions, runtime::with_shape(op, source, shape)));
}

}  // namespace

Tensor native::scatter(const Tensor& input, int64_t dim, const Tensor& index, const Operand& source) {
  const Variable values = source.tensor() != nullptr
                              ? read_source("scatter", input, *source.tensor())
                              : at_least_1d(ad::expand(runtime::fill_value("scatter", source, input), shape_of(index)));
  return scatter_elements("scatter", runtime::written_at, input, dim, index, values);
}

Tensor native::scatter_add(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source) {
  return scatter_elements("scatter_add", runtime::added_at, input, dim, index,
                          read_source("scatter_add", input, source));
}

Tensor native::scatter_reduce(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source,
                              std::string_view reduce, bool include_self) {
  WEFT_CHECK(reduce == "sum" || reduce == "prod" || reduce == "mean" || reduce == "amax" || reduce == "amin",
             "scatter_reduce: the reduction must be sum, prod, mean, amax or amin, but it is ", reduce);
  WEFT_CHECK(!input.is_complex() || reduce == "sum", "scatter_reduce: a complex tensor can only be summed");
  const auto combine = std::bind_front(ops::reduced_at, reduce, include_self);
  return scatter_elements("scatter_reduce", std::cref(combine), input, dim, index,
                          read_source("scatter_reduce", input, source));
}

Tensor native::index_add(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source,
                         const Scalar& alpha) {
  const bool is_scaled = alpha.toDouble() != 1;
  // For an integer tensor, alpha is truncated so that it causes no type promotion.
  const Scalar factor = isIntegralType(input.dtype(), true) ? Scalar(alpha.toLong()) : alpha;
  const Tensor scaled = is_scaled ? source.mul(factor).to(source.dtype()) : source;
  return scatter_slices("index_add", runtime::added_at, input, dim, index, read_source("index_add", input, scaled));
}

Tensor native::index_copy(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source) {
  return scatter_slices("index_copy", runtime::written_at, input, dim, index, read_source("index_copy", input, source));
}

Tensor native::index_fill(const Tensor& input, int64_t dim, const Tensor& index, const Operand& value) {
  const Variable filler = runtime::fill_value("index_fill", value, input);
  runtime::check_same_device("index_fill", input, index);
  const int at = runtime::wrap_dim("index_fill", dim, input.dim());
  WEFT_CHECK(index.dim() <= 1, "index_fill: the index must be a vector, but its shape is ", index.sizes());
  const Variable base = at_least_1d(read(input));
  const Size& extent = base.shape()[at];
  const Variable positions = read_index("index_fill", index, extent, runtime::Negatives::count_from_end);
  if (!filler.grad_node && input.is_cpu()) {
    const Variable values = ad::expand(filler, trace::with_extent(base.shape(), at, positions.shape()[0]));
    return wrap_like(input, runtime::written_at(base, at, runtime::along_dim(positions, at, base.rank()), values),
                     runtime::memory_order(input));
  }
  // By a mask, a repeated index counts only once in the value's gradient.
  const Variable hits =
      runtime::scatter_add_checked(ad::expand(ad::constant(kInt64, 1), positions.shape()), 0, positions, extent);
  return wrap_like(input, ad::select(runtime::along_dim(zero_like(hits) < hits, at, base.rank()), filler, base),
                   runtime::memory_order(input));
}

}  // namespace weft
