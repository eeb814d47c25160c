// Reductions that are made of other reductions.
#include "ops/composite.hpp"
#include "ops/reductions.hpp"

namespace weft {

std::tuple<Tensor, Tensor> native::var_mean(const Tensor& input, OptionalIntArrayRef dims,
                                            const optional<Scalar>& correction, bool keepdim) {
  runtime::check_floating("var_mean", input.dtype());
  return {input.var(dims, correction, keepdim), input.mean(dims, keepdim)};
}

std::tuple<Tensor, Tensor> native::std_mean(const Tensor& input, OptionalIntArrayRef dims,
                                            const optional<Scalar>& correction, bool keepdim) {
  runtime::check_floating("std_mean", input.dtype());
  return {input.std(dims, correction, keepdim), input.mean(dims, keepdim)};
}

std::tuple<Tensor, Tensor> native::var_mean(const Tensor& input, OptionalIntArrayRef dims, bool unbiased,
                                            bool keepdim) {
  return weft::var_mean(input, dims, Scalar(unbiased), keepdim);
}
std::tuple<Tensor, Tensor> native::var_mean(const Tensor& input, bool unbiased) {
  return weft::var_mean(input, nullopt, unbiased);
}
std::tuple<Tensor, Tensor> native::var_mean(const Tensor& input, int dim) {
  return weft::var_mean(input, int64_t{dim});
}
std::tuple<Tensor, Tensor> native::var_mean(const Tensor& input, int64_t dim) {
  return weft::var_mean(input, dim, true);
}

std::tuple<Tensor, Tensor> native::std_mean(const Tensor& input, OptionalIntArrayRef dims, bool unbiased,
                                            bool keepdim) {
  return weft::std_mean(input, dims, Scalar(unbiased), keepdim);
}
std::tuple<Tensor, Tensor> native::std_mean(const Tensor& input, bool unbiased) {
  return weft::std_mean(input, nullopt, unbiased);
}
std::tuple<Tensor, Tensor> native::std_mean(const Tensor& input, int dim) {
  return weft::std_mean(input, int64_t{dim});
}
std::tuple<Tensor, Tensor> native::std_mean(const Tensor& input, int64_t dim) {
  return weft::std_mean(input, dim, true);
}

Tensor native::nansum(const Tensor& input, OptionalIntArrayRef dims, bool keepdim, optional<ScalarType> dtype) {
  return (input.is_floating_point() ? input.masked_fill(input.isnan(), 0) : input).sum(dims, keepdim, dtype);
}

Tensor native::nanmean(const Tensor& input, OptionalIntArrayRef dims, bool keepdim, optional<ScalarType> dtype) {
  const ScalarType result = dtype.value_or(input.dtype());
  runtime::check_floating("nanmean", result);
  const Tensor values = runtime::in_compute_dtype(input.to(result));
  return (values.nansum(dims, keepdim) / (~values.isnan()).sum(dims, keepdim)).to(result);
}

Tensor native::count_nonzero(const Tensor& input, OptionalIntArrayRef dims) { return input.to(kBool).sum(dims); }

std::tuple<Tensor, Tensor> native::aminmax(const Tensor& input, optional<int64_t> dim, bool keepdim) {
  const IntArrayRef dims = dim ? IntArrayRef(*dim) : IntArrayRef();
  runtime::check_not_empty("aminmax", input, runtime::reduced_dims("aminmax", input, dims));
  return {input.amin(dims, keepdim), input.amax(dims, keepdim)};
}

Tensor native::linalg_vector_norm(const Tensor& input, const Scalar& p, OptionalIntArrayRef dims, bool keepdim,
                                  optional<ScalarType> dtype) {
  return input.norm(p, dims, keepdim, dtype);
}

Tensor native::renorm(const Tensor& input, const Scalar& p, int64_t dim, const Scalar& max_norm) {
  runtime::check_floating("renorm", input.dtype());
  WEFT_CHECK(input.dim() >= 2, "renorm: needs 2 dims or more, but the shape is ", input.sizes());
  WEFT_CHECK(p.toDouble() > 0 && max_norm.toDouble() >= 0,
             "renorm: p must be positive and max_norm at least 0, but they are ", p, " and ", max_norm);
  const int kept = runtime::existing_dim("renorm", dim, input);
  Ints others;
  for (int at = 0; at < input.dim(); ++at) {
    if (at != kept) others.push_back(at);
  }
  const Tensor values = runtime::in_compute_dtype(input);
  const Tensor norms = values.norm(p, others, /*keepdim=*/true, kFloat64);
  const Tensor is_short = ~(norms > max_norm);
  const Tensor factors = (max_norm / (norms.masked_fill(is_short, 1) + 1e-7)).masked_fill(is_short, 1);
  return runtime::as_row_major((values * factors).to(input.dtype()));
}

Tensor native::sum_to_size(const Tensor& input, IntArrayRef sizes) {
  const int64_t added = input.dim() - std::ssize(sizes);
  bool fits = added >= 0;
  Ints summed;
  for (int64_t at = 0; fits && at < input.dim(); ++at) {
    if (at >= added && sizes[at - added] == input.size(at)) continue;
    fits = at < added || sizes[at - added] == 1;
    summed.push_back(at);
  }
  WEFT_CHECK(fits, "sum_to_size: shape ", sizes, " does not broadcast to ", input.sizes());
  return summed.empty() ? input : input.sum(summed, /*keepdim=*/true).reshape(sizes);
}

Tensor native::norm_except_dim(const Tensor& input, int64_t p, int64_t dim) {
  if (dim == -1) return input.norm(p);
  const int kept = runtime::existing_dim("norm_except_dim", dim, input);
  Ints shape(input.dim(), 1);
  shape[kept] = input.size(kept);
  return input.movedim(kept, 0).unsqueeze(-1).flatten(1).norm(p, 1).view(shape);
}

}  // namespace weft
