// Sorting. The values are gathered by their indices, which gives them their gradient.
#include "ops/indexing.hpp"
#include "ops/native.hpp"
#include "ops/reductions.hpp"

namespace weft {
namespace {

using runtime::TensorImpl;

// For a tensor of rank 0, its shape is [1].
Variable sorted_order(const Tensor& input, int dim, bool descending) {
  const Variable keys = runtime::at_least_1d(runtime::read_widened(input, input.dtype()));
  return Variable(trace::argsort(keys.value, dim, descending));
}

std::tuple<Tensor, Tensor> values_and_indices(const Tensor& input, const Variable& source, int dim,
                                              const Variable& order, IntArrayRef memory_order = {}) {
  const ShapeRef shape = input.dim() == 0 ? ShapeRef() : ShapeRef(order.shape());
  return {TensorImpl::make(reshape(gather(source, dim, order), shape), memory_order),
          TensorImpl::make(reshape(order, shape), memory_order)};
}

}  // namespace

std::tuple<Tensor, Tensor> native::sort(const Tensor& input, int64_t dim, bool descending) {
  const int at = runtime::wrap_dim("sort", dim, input.dim());
  return values_and_indices(input, runtime::at_least_1d(read(input)), at, sorted_order(input, at, descending),
                            runtime::memory_order(input));
}

Tensor native::argsort(const Tensor& input, int64_t dim, bool descending) {
  const int at = runtime::wrap_dim("argsort", dim, input.dim());
  return TensorImpl::make(ad::reshape(sorted_order(input, at, descending), shape_of(input)),
                          runtime::memory_order(input));
}

std::tuple<Tensor, Tensor> native::sort(const Tensor& input, optional<bool> /*stable*/, int64_t dim, bool descending) {
  return input.sort(dim, descending);
}

Tensor native::argsort(const Tensor& input, bool /*stable*/, int64_t dim, bool descending) {
  return input.argsort(dim, descending);
}

std::tuple<Tensor, Tensor> native::topk(const Tensor& input, int64_t k, int64_t dim, bool largest, bool sorted) {
  return input.topk_symint(k, dim, largest, sorted);
}

std::tuple<Tensor, Tensor> native::topk_symint(const Tensor& input, const SymInt& k, int64_t dim, bool largest,
                                               bool /*sorted*/) {
  const int at = runtime::wrap_dim("topk", dim, input.dim());
  WEFT_CHECK(input.dtype() != kBool, "topk: bool tensors are not supported");
  const Variable order = sorted_order(input, at, largest);
  const trace::Size& extent = order.shape()[at];
  const trace::Size count = runtime::with_known_sign(runtime::clamped_size(k));
  WEFT_CHECK(is_at_most(0, count) && runtime::may_be_at_most(count, extent), "topk: cannot take ", k,
             " elements from dim ", dim, " of shape ", input.sizes());
  const Variable source = runtime::at_least_1d(read(input));
  if (input.dim() == 0) return values_and_indices(input, source, at, order);
  const Variable check =
      runtime::check_at_most("topk", "cannot take {1} elements from a dim of size {2}", count, extent);
  if (!check) return values_and_indices(input, source, at, piece(order, {.dim = at, .start = 0, .length = count}));
  return values_and_indices(input, runtime::resized(source, at, trace::max(extent, 1)), at,
                            runtime::under(check, runtime::resized(order, at, count)));
}

}  // namespace weft
