// Sorting. The values are gathered by their indices, which gives them their gradient.
#include "runtime/ops/indexing.hpp"
#include "runtime/ops/reductions.hpp"

namespace weft {
namespace {

using runtime::Traced;
using runtime::wrap;

// For a tensor of rank 0, its shape is [1].
Traced sorted_order(const Tensor& input, int dim, bool descending) {
  const Traced keys = runtime::with_dims(runtime::read_widened(input, input.dtype()));
  return Traced(trace::argsort(keys.value, dim, descending));
}

std::tuple<Tensor, Tensor> values_and_indices(const Tensor& input, int dim, const Traced& order) {
  const IntArrayRef shape = input.dim() == 0 ? IntArrayRef() : IntArrayRef(order.shape());
  return {wrap(reshape(gather(runtime::with_dims(runtime::read(input)), dim, order), shape)),
          wrap(reshape(order, shape))};
}

}  // namespace

std::tuple<Tensor, Tensor> Tensor::sort(int64_t dim, bool descending) const {
  const int at = runtime::wrap_dim("sort", dim, this->dim());
  return values_and_indices(*this, at, sorted_order(*this, at, descending));
}

Tensor Tensor::argsort(int64_t dim, bool descending) const {
  const int at = runtime::wrap_dim("argsort", dim, this->dim());
  return wrap(autograd::reshape(sorted_order(*this, at, descending), sizes()));
}

std::tuple<Tensor, Tensor> Tensor::topk(int64_t k, int64_t dim, bool largest, bool /*sorted*/) const {
  const int at = runtime::wrap_dim("topk", dim, this->dim());
  WEFT_CHECK(dtype() != kBool, "topk: bool tensors are not supported");
  const Traced order = sorted_order(*this, at, largest);
  WEFT_CHECK(k >= 0 && k <= order.shape()[at], "topk: cannot take ", k, " elements from dim ", dim, " of shape ",
             sizes());
  return values_and_indices(*this, at, this->dim() == 0 ? order : piece(order, {.dim = at, .start = 0, .length = k}));
}

}  // namespace weft
