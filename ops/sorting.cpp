// Sorting. The values are gathered by their indices, which gives them their gradient.
#include "ops/indexing.hpp"
#include "ops/reductions.hpp"

namespace weft {
namespace {

using runtime::shape_of;
using runtime::ShapeRef;
using runtime::TensorImpl;
using runtime::Variable;

// For a tensor of rank 0, its shape is [1].
Variable sorted_order(const Tensor& input, int dim, bool descending) {
  const Variable keys = runtime::with_dims(runtime::read_widened(input, input.dtype()));
  return Variable(trace::argsort(keys.value, dim, descending));
}

std::tuple<Tensor, Tensor> values_and_indices(const Tensor& input, const Variable& source, int dim,
                                              const Variable& order, IntArrayRef memory_order = {}) {
  const ShapeRef shape = input.dim() == 0 ? ShapeRef() : ShapeRef(order.shape());
  return {TensorImpl::make(reshape(gather(source, dim, order), shape), memory_order),
          TensorImpl::make(reshape(order, shape), memory_order)};
}

}  // namespace

std::tuple<Tensor, Tensor> Tensor::sort(int64_t dim, bool descending) const {
  const int at = runtime::wrap_dim("sort", dim, this->dim());
  return values_and_indices(*this, runtime::with_dims(runtime::read(*this)), at, sorted_order(*this, at, descending),
                            runtime::memory_order(*this));
}

Tensor Tensor::argsort(int64_t dim, bool descending) const {
  const int at = runtime::wrap_dim("argsort", dim, this->dim());
  return TensorImpl::make(ad::reshape(sorted_order(*this, at, descending), shape_of(*this)),
                          runtime::memory_order(*this));
}

std::tuple<Tensor, Tensor> Tensor::topk_symint(const SymInt& k, int64_t dim, bool largest, bool /*sorted*/) const {
  const int at = runtime::wrap_dim("topk", dim, this->dim());
  WEFT_CHECK(dtype() != kBool, "topk: bool tensors are not supported");
  const Variable order = sorted_order(*this, at, largest);
  const trace::Size& extent = order.shape()[at];
  const trace::Size count = runtime::with_known_sign(runtime::clamped_size(k));
  WEFT_CHECK(is_at_most(0, count) && runtime::may_be_at_most(count, extent), "topk: cannot take ", k,
             " elements from dim ", dim, " of shape ", sizes());
  const Variable source = runtime::with_dims(runtime::read(*this));
  if (this->dim() == 0) return values_and_indices(*this, source, at, order);
  const Variable check =
      runtime::check_at_most("topk", "cannot take {1} elements from a dim of size {2}", count, extent);
  if (!check) return values_and_indices(*this, source, at, piece(order, {.dim = at, .start = 0, .length = count}));
  return values_and_indices(*this, runtime::resized(source, at, trace::max(extent, 1)), at,
                            runtime::under(check, runtime::resized(order, at, count)));
}

}  // namespace weft
