// Medians, quantiles, modes and the kth smallest, all by sorting.
#include "autograd/vjp.hpp"
#include "ops/composite.hpp"
#include "ops/reductions.hpp"
#include "runtime/tensor/value_checks.hpp"

namespace weft {
namespace {

// The elements at `index`, which has size 1 along `dim`.
std::tuple<Tensor, Tensor> elements_at(const Tensor& input, int dim, const Tensor& index, bool keepdim) {
  const Shape shape = trace::reduced_shape(shape_of(input), trace::only_dim(dim), keepdim);
  return {wrap(reshape(read(input.gather(dim, index)), shape)), wrap(reshape(read(index), shape))};
}

Tensor index_of_kth(const char* op, const Tensor& input, int dim, int64_t k) {
  WEFT_CHECK(input.dtype() != kBool && !input.is_complex(), op, ": ", dtype_name(input.dtype()),
             " tensors are not supported");
  const Tensor order = std::get<1>(input.detach().topk(k, dim, /*largest=*/false));
  return input.dim() == 0 ? order : order.narrow(dim, k - 1, 1);
}

int64_t length_along(const Tensor& input, int dim) { return input.dim() == 0 ? 1 : input.size(dim); }

// `q` is a vector, and the result has it as its last dim.
Tensor quantiles_of_rows(const Tensor& rows, const Tensor& q, std::string_view interpolation, bool skips_nan) {
  const Tensor sorted = std::get<0>(rows.sort(-1));
  const int64_t last = rows.size(-1) - 1;
  // A NaN sorts to the end.
  const Tensor ranks = skips_nan ? q * (last - rows.isnan().sum(-1, /*keepdim=*/true)).clamp_min(0)
                                 : where(sorted.narrow(-1, last, 1).isnan(), last, q * last);
  const auto at = [&](const Tensor& whole) { return sorted.gather(-1, whole.detach().to(kInt64).clamp(0, last)); };
  if (interpolation == "lower") return at(ranks.floor());
  if (interpolation == "higher") return at(ranks.ceil());
  if (interpolation == "nearest") return at(ranks.round());
  if (interpolation == "midpoint") return at(ranks.floor()).lerp(at(ranks.ceil()), 0.5);
  WEFT_CHECK(interpolation == "linear",
             "quantile: interpolation must be linear, lower, higher, midpoint or nearest, but it is ", interpolation);
  return at(ranks.floor()).lerp(at(ranks.ceil()), ranks - ranks.detach().floor());
}

Tensor quantiles(const char* op, bool skips_nan, const Tensor& input, const Tensor& q, optional<int64_t> dim,
                 bool keepdim, std::string_view interpolation) {
  WEFT_CHECK((input.dtype() == kFloat32 || input.dtype() == kFloat64) && q.dtype() == input.dtype(), op,
             ": needs two float32 or two float64 tensors, but got ", dtype_name(input.dtype()), " and ",
             dtype_name(q.dtype()));
  WEFT_CHECK(input.numel() > 0, op, ": the input is empty");
  WEFT_CHECK(q.dim() <= 1, op, ": q must be a number or a vector, but its shape is ", q.sizes());
  const DimSet dims = runtime::reduced_dims(op, input, dim ? IntArrayRef(*dim) : IntArrayRef());
  const Variable shares = read(q.to(input.device()).reshape(-1));
  const Tensor checked =
      wrap(runtime::depending_on(shares, runtime::check_reals(shares, 0, 1, op, "q is not from 0 to 1")));
  const Tensor rows = dim && input.dim() > 0 ? input.movedim(*dim, -1) : input.flatten();
  // float32 cannot number the elements of a longer row.
  const ScalarType wide = rows.size(-1) > (int64_t{1} << 24) ? kFloat64 : input.scalar_type();
  const Tensor result = quantiles_of_rows(rows.to(wide), checked.to(wide), interpolation, skips_nan).to(input.dtype());
  Shape shape = trace::reduced_shape(shape_of(input), dims, keepdim);
  if (q.dim() == 1) shape.insert(shape.begin(), q.size(0));
  return result.movedim(-1, 0).reshape(runtime::resolve(shape));
}

Tensor share_of(const char* op, const Tensor& input, double q) {
  WEFT_CHECK(q >= 0 && q <= 1, op, ": q must be from 0 to 1, but it is ", q);
  return weft::scalar_tensor(q, input.options());
}

// As in PyTorch, the elements that equal the median of them all share its gradient.
Tensor median_of_all(const Tensor& input, bool skips_nan) {
  if (input.numel() == 0 && input.is_floating_point()) return input.mean();
  const Tensor flat = input.detach().flatten();
  const Variable middle = read(std::get<0>(skips_nan ? flat.nanmedian(0) : flat.median(0)));
  const Variable values = runtime::read_widened(input, input.dtype());
  if (!values.grad_node) return wrap(middle);
  const Variable wide = cast(middle, values.dtype());
  const Variable is_tied = (values == wide) | (is_nan(values) & is_nan(wide));
  const auto total = [](const Variable& terms) {
    return reduce(ScalarOp::add, terms, trace::all_dims(terms.rank()), false);
  };
  const Variable model = total(only_where(is_tied, values)) / total(cast(is_tied, values.dtype()));
  return wrap(ad::with_gradient_of(middle, cast(model, input.dtype())));
}

}  // namespace

Tensor native::msort(const Tensor& input) { return std::get<0>(input.sort(0)); }

std::tuple<Tensor, Tensor> native::kthvalue(const Tensor& input, int64_t k, int64_t dim, bool keepdim) {
  const int at = runtime::wrap_dim("kthvalue", dim, input.dim());
  WEFT_CHECK(k >= 1 && k <= length_along(input, at), "kthvalue: k is ", k, ", but dim ", dim, " of shape ",
             input.sizes(), " has no such element");
  return elements_at(input, at, index_of_kth("kthvalue", input, at, k), keepdim);
}

std::tuple<Tensor, Tensor> native::median(const Tensor& input, int64_t dim, bool keepdim) {
  const int at = runtime::wrap_dim("median", dim, input.dim());
  const int64_t length = length_along(input, at);
  WEFT_CHECK(length > 0, "median: cannot reduce an empty dim of shape ", input.sizes());
  Tensor index = index_of_kth("median", input, at, (length + 1) / 2);
  if (input.is_floating_point()) {
    const auto [has_nan, first_nan] = input.isnan().to(kUInt8).max(at, /*keepdim=*/true);
    index = first_nan.where(has_nan.to(kBool), index);
  }
  return elements_at(input, at, index, keepdim);
}

std::tuple<Tensor, Tensor> native::nanmedian(const Tensor& input, int64_t dim, bool keepdim) {
  const int at = runtime::wrap_dim("nanmedian", dim, input.dim());
  if (!input.is_floating_point() || length_along(input, at) <= 1) return input.median(dim, keepdim);
  // A NaN sorts to the end.
  const Tensor last = (input.size(at) - 1 - input.isnan().sum(at, /*keepdim=*/true)).clamp_min(0);
  return elements_at(input, at, input.detach().argsort(at).gather(at, last.floor_divide(2)), keepdim);
}

Tensor native::median(const Tensor& input) { return median_of_all(input, /*skips_nan=*/false); }
Tensor native::nanmedian(const Tensor& input) { return median_of_all(input, /*skips_nan=*/true); }

Tensor native::quantile(const Tensor& input, const Tensor& q, optional<int64_t> dim, bool keepdim,
                        std::string_view interpolation) {
  return quantiles("quantile", /*skips_nan=*/false, input, q, dim, keepdim, interpolation);
}

Tensor native::quantile(const Tensor& input, double q, optional<int64_t> dim, bool keepdim,
                        std::string_view interpolation) {
  return input.quantile(share_of("quantile", input, q), dim, keepdim, interpolation);
}

Tensor native::nanquantile(const Tensor& input, const Tensor& q, optional<int64_t> dim, bool keepdim,
                           std::string_view interpolation) {
  return quantiles("nanquantile", /*skips_nan=*/true, input, q, dim, keepdim, interpolation);
}

Tensor native::nanquantile(const Tensor& input, double q, optional<int64_t> dim, bool keepdim,
                           std::string_view interpolation) {
  return input.nanquantile(share_of("nanquantile", input, q), dim, keepdim, interpolation);
}

std::tuple<Tensor, Tensor> native::mode(const Tensor& input, int64_t dim, bool keepdim) {
  const int at = runtime::wrap_dim("mode", dim, input.dim());
  WEFT_CHECK(length_along(input, at) > 0, "mode: cannot reduce an empty dim of shape ", input.sizes());
  if (input.dim() == 0) return {input.clone(), weft::zeros_like(input, kInt64)};
  const auto [sorted, order] = input.detach().movedim(at, -1).sort(-1);
  const Tensor places = weft::arange(sorted.size(-1), order.options());
  const Tensor run_starts = std::get<0>(weft::where(sorted != sorted.roll(1, -1), places, 0).cummax(-1));
  const Tensor longest_end = (places - run_starts).argmax(-1, /*keepdim=*/true);
  return elements_at(input, at, order.gather(-1, longest_end).movedim(-1, at), keepdim);
}

}  // namespace weft
