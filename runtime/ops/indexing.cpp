// Reading by index tensors.
#include "runtime/ops/indexing.hpp"

#include "runtime/ops/gradients.hpp"
#include "weft/ops/indexing.hpp"

namespace weft {
namespace runtime {

Traced read_index(const char* op, const Tensor& index, int64_t bound, Negatives negatives) {
  WEFT_CHECK(index.dtype() == kInt64 || index.dtype() == kInt32, op, ": the index must be int64 or int32, but it is ",
             dtype_name(index.dtype()));
  WEFT_CHECK(bound > 0 || index.numel() == 0, op, ": cannot index a dim of size 0");
  Traced places = cast(with_dims(read(index)), kInt64);
  if (negatives == Negatives::count_from_end) {
    // An index that is too low stays as it is, for the error to show.
    const Traced counted = places + argument(bound, kInt64);
    places = select((places < zero_like(places)) & (zero_like(places) <= counted), counted, places);
  }
  return checked_index(op, places, bound);
}

Traced corner(Traced source, IntArrayRef shape, DimSet dims) {
  for (int dim = 0; dim < source.rank(); ++dim) {
    if (trace::contains(dims, dim)) source = slice(source, {.dim = dim, .start = 0, .length = shape[dim]});
  }
  return source;
}

}  // namespace runtime

using runtime::read;
using runtime::read_index;
using runtime::Shape;
using runtime::Traced;
using runtime::with_dims;
using runtime::wrap;

Tensor Tensor::index_select(int64_t dim, const Tensor& index) const {
  const int at = runtime::wrap_dim("index_select", dim, this->dim());
  WEFT_CHECK(index.dim() <= 1, "index_select: the index must be a vector, but its shape is ", index.sizes());
  WEFT_CHECK(this->dim() > 0 || index.numel() == 1, "index_select: a tensor of rank 0 takes one index, but got ",
             index.numel());
  const Traced source = with_dims(read(*this));
  const Shape shape = trace::with_extent(source.shape(), at, index.numel());
  trace::check_shape("index_select", shape);
  const Traced places = runtime::along_dim(read_index("index_select", index, source.shape()[at]), at, source.rank());
  return wrap(autograd::reshape(autograd::gather(source, at, autograd::expand(places, shape)),
                                this->dim() == 0 ? Shape() : shape));
}

Tensor Tensor::gather(int64_t dim, const Tensor& index) const {
  const int at = runtime::wrap_dim("gather", dim, this->dim());
  const Traced source = with_dims(read(*this));
  // As in PyTorch, an empty index may have any shape and dtype.
  if (index.numel() == 0) return wrap(runtime::with_zero_gradient(autograd::zeros(dtype(), index.sizes()), source));

  const Traced places = read_index("gather", index, source.shape()[at]);
  bool fits = places.rank() == source.rank();
  for (int other = 0; fits && other < source.rank(); ++other) {
    fits = other == at || places.shape()[other] <= source.shape()[other];
  }
  WEFT_CHECK(fits, "gather: an index of shape ", index.sizes(), " does not fit shape ", sizes(), " outside dim ", dim);
  const Traced reached = runtime::corner(source, places.shape(), ~trace::only_dim(at));
  return wrap(autograd::reshape(autograd::gather(reached, at, places), index.sizes()));
}

Tensor embedding(const Tensor& weight, const Tensor& indices, int64_t padding_idx, bool scale_grad_by_freq,
                 bool sparse) {
  WEFT_CHECK(weight.dim() == 2, "embedding: the weight must be a matrix, but its shape is ", weight.sizes());
  WEFT_CHECK(!sparse, "embedding: sparse gradients are not supported");
  Shape shape = trace::to_shape(indices.sizes());
  shape.push_back(weight.size(1));
  trace::check_shape("embedding", shape);

  const Traced places = reshape(read_index("embedding", indices, weight.size(0)), {indices.numel(), 1});
  const Traced rows = gather(read(weight), 0, expand(places, {indices.numel(), weight.size(1)}));
  Traced learned = rows;
  if (rows.history && scale_grad_by_freq) {
    const ScalarType wide = runtime::compute_dtype(rows.dtype());
    const Traced counts = scatter_add(expand(autograd::constant(wide, 1), places.shape()), 0, places, weight.size(0));
    learned = cast(cast(learned, wide) / gather(counts, 0, places), rows.dtype());
  }
  if (rows.history && padding_idx >= 0) learned = zero_where(places == runtime::argument(padding_idx, kInt64), learned);
  return wrap(reshape(runtime::with_gradient_of(rows, learned), shape));
}

Tensor one_hot(const Tensor& input, int64_t num_classes) {
  WEFT_CHECK(input.dtype() == kInt64, "one_hot: the input must be int64, but it is ", dtype_name(input.dtype()));
  if (num_classes == -1 && input.numel() > 0) num_classes = input.max().item<int64_t>() + 1;
  WEFT_CHECK(num_classes > 0, "one_hot: the number of classes must be positive, or follow from the input");
  Shape shape = trace::to_shape(input.sizes());
  shape.push_back(1);
  trace::check_shape("one_hot", trace::with_extent(shape, trace::rank(shape) - 1, num_classes));
  const Traced labels = reshape(read_index("one_hot", input, num_classes), shape);
  return wrap(cast(labels == Traced(trace::iota(kInt64, num_classes)), kInt64));
}

}  // namespace weft
