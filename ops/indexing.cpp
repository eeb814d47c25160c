// Reading by index tensors.
#include "ops/indexing.hpp"

#include <algorithm>

#include "autograd/vjp.hpp"
#include "ops/native.hpp"
#include "runtime/evaluation/value_range.hpp"
#include "runtime/settings/cause.hpp"
#include "runtime/tensor/value_checks.hpp"

namespace weft {
namespace runtime {

Variable read_index(const char* op, const Tensor& index, const Size& bound, Negatives negatives) {
  WEFT_CHECK(index.dtype() == kInt64 || index.dtype() == kInt32, op, ": the index must be int64 or int32, but it is ",
             dtype_name(index.dtype()));
  WEFT_CHECK(bound != 0 || may_equal(trace::numel(shape_of(index)), 0), op, ": cannot index a dim of size 0");
  const bool counts_back = negatives == Negatives::count_from_end;
  Variable positions = at_least_1d(checked_index(op, index, bound, counts_back));
  // The check has scanned an index that is in memory, and its node remembers the range.
  const bool is_scanned = is_ready(positions.value) && positions.value.node().device == trace::kHost;
  if (!counts_back || (is_scanned && exact_range(positions.value).lowest >= 0)) return positions;
  return select(positions < zero_like(positions), positions + size_argument(bound, kInt64), positions);
}

Variable gather_checked(const Variable& source, int dim, const Variable& index) {
  if (trace::numel(index.shape()) == 0) return gather(source, dim, index);
  return gather(resized(source, dim, max(source.shape()[dim], 1)), dim, index);
}

Variable scatter_add_checked(const Variable& values, int dim, const Variable& index, const Size& extent) {
  return resized(scatter_add(values, dim, index, max(extent, 1)), dim, extent);
}

Variable leading_block(const char* op, Variable source, ShapeRef shape, DimSet dims) {
  for (int dim = 0; dim < source.rank(); ++dim) {
    if (!trace::contains(dims, dim) || shape[dim] == source.shape()[dim]) continue;
    const Variable check =
        check_at_most(op, "the index has size {1} in a dim where only {2} fits", shape[dim], source.shape()[dim]);
    source = under(check, resized(source, dim, shape[dim]));
  }
  return source;
}

}  // namespace runtime

using runtime::at_least_1d;
using runtime::read_index;

Tensor native::index_select(const Tensor& input, int64_t dim, const Tensor& index) {
  const int at = runtime::wrap_dim("index_select", dim, input.dim());
  if (index.dim() == 0 && index.is_cpu() && input.is_cuda()) return input.index_select(dim, index.to(input.device()));
  runtime::check_same_device("index_select", input, index);
  WEFT_CHECK(index.dim() <= 1, "index_select: the index must be a vector, but its shape is ", index.sizes());
  WEFT_CHECK(input.dim() > 0 || index.numel() == 1, "index_select: a tensor of rank 0 takes one index, but got ",
             index.numel());
  const Variable source = at_least_1d(read(input));
  const Shape shape = trace::with_extent(source.shape(), at, trace::numel(shape_of(index)));
  trace::check_shape("index_select", shape);
  const Variable positions =
      runtime::along_dim(read_index("index_select", index, source.shape()[at]), at, source.rank());
  return wrap(ad::reshape(runtime::gather_checked(source, at, ad::expand(positions, shape)),
                          input.dim() == 0 ? Shape() : shape));
}

Tensor native::gather(const Tensor& input, int64_t dim, const Tensor& index, bool /*sparse_grad*/) {
  const int at = runtime::wrap_dim("gather", dim, input.dim());
  runtime::check_same_device("gather", input, index);
  const Variable source = at_least_1d(read(input));
  // As in PyTorch, an empty index may have any shape and dtype.
  if (trace::numel(shape_of(index)) == 0)
    return runtime::wrap_beside(input, ad::with_zero_gradient(ad::zeros(input.dtype(), shape_of(index)), source));

  const Variable positions = read_index("gather", index, source.shape()[at]);
  bool fits = positions.rank() == source.rank();
  for (int other = 0; fits && other < source.rank(); ++other) {
    fits = other == at || runtime::may_be_at_most(positions.shape()[other], source.shape()[other]);
  }
  WEFT_CHECK(fits, "gather: an index of shape ", index.sizes(), " does not fit shape ", input.sizes(), " outside dim ",
             dim);
  const Variable indexed = runtime::leading_block("gather", source, positions.shape(), ~trace::only_dim(at));
  return wrap(ad::reshape(runtime::gather_checked(indexed, at, positions), shape_of(index)));
}

Tensor native::one_hot(const Tensor& input, int64_t num_classes) {
  WEFT_CHECK(input.dtype() == kInt64, "one_hot: the input must be int64, but it is ", dtype_name(input.dtype()));
  if (num_classes == -1) {
    const runtime::Cause cause("one_hot() with no class count");
    if (input.numel() > 0) num_classes = std::min(input.max().item<int64_t>(), INT64_MAX - 1) + 1;
  }
  WEFT_CHECK(num_classes > 0, "one_hot: the number of classes must be positive, or follow from the input");
  const Size classes = runtime::requested_size("one_hot", num_classes);
  Shape shape = trace::to_shape(shape_of(input));
  shape.push_back(1);
  trace::check_shape("one_hot", trace::with_extent(shape, trace::rank(shape) - 1, classes));
  const Variable labels = reshape(read_index("one_hot", input, classes), shape);
  return wrap(cast(labels == Variable(trace::iota(kInt64, classes)), kInt64));
}

}  // namespace weft
