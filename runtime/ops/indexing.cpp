// Reading by index tensors.
#include "runtime/ops/arguments.hpp"

namespace weft {
namespace {

using runtime::Shape;
using runtime::Variable;

// A tensor of rank 0 is indexed as one of shape [1].
Variable read_with_dims(const Tensor& tensor) {
  const Variable elements = runtime::read(tensor);
  return tensor.dim() == 0 ? reshape(elements, 1) : elements;
}

Variable read_index(const char* op, const Tensor& index, int64_t bound) {
  WEFT_CHECK(index.dtype() == kInt64 || index.dtype() == kInt32, op, ": the index must be int64 or int32, but it is ",
             dtype_name(index.dtype()));
  WEFT_CHECK(bound > 0 || index.numel() == 0, op, ": cannot index a dim of size 0");
  return runtime::checked_index(op, read_with_dims(index), bound);
}

}  // namespace

Tensor Tensor::index_select(int64_t dim, const Tensor& index) const {
  const int at = runtime::wrap_dim("index_select", dim, this->dim());
  WEFT_CHECK(index.dim() <= 1, "index_select: the index must be a vector, but its shape is ", index.sizes());
  WEFT_CHECK(this->dim() > 0 || index.numel() == 1, "index_select: a tensor of rank 0 takes one index, but got ",
             index.numel());
  const Variable source = read_with_dims(*this);
  const Shape shape = trace::with_extent(source.shape(), at, index.numel());
  trace::check_shape("index_select", shape);
  const Variable places = runtime::along_dim(read_index("index_select", index, source.shape()[at]), at, source.rank());
  return runtime::wrap(autograd::reshape(autograd::gather(source, at, autograd::expand(places, shape)),
                                         this->dim() == 0 ? Shape() : shape));
}

Tensor Tensor::gather(int64_t dim, const Tensor& index) const {
  const int at = runtime::wrap_dim("gather", dim, this->dim());
  Variable source = read_with_dims(*this);
  const Variable places = read_index("gather", index, source.shape()[at]);
  const auto refuse = [&] {
    fail("gather: an index of shape ", index.sizes(), " does not fit shape ", sizes(), " outside dim ", dim);
  };
  if (places.rank() != source.rank()) refuse();
  for (int other = 0; other < source.rank(); ++other) {
    if (other == at) continue;
    if (places.shape()[other] > source.shape()[other]) refuse();
    source = autograd::slice(source, {.dim = other, .start = 0, .length = places.shape()[other]});
  }
  return runtime::wrap(autograd::reshape(autograd::gather(source, at, places), index.sizes()));
}

}  // namespace weft
