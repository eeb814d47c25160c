// The rarer reads and writes by index, in terms of the common ones.
#include <limits>

#include "ops/composite.hpp"
#include "weft/autograd.hpp"
#include "weft/indexing.hpp"

namespace weft {

Tensor native::put(const Tensor& input, const Tensor& index, const Tensor& source, bool accumulate) {
  WEFT_CHECK(index.dtype() == kInt64 && index.numel() == source.numel() && source.dtype() == input.dtype(),
             "put: needs an int64 index and as many elements of ", dtype_name(input.dtype()), ", but got ",
             dtype_name(index.dtype()), index.sizes(), " and ", dtype_name(source.dtype()), source.sizes());
  const Tensor flat = input.reshape(-1).index_put({index.flatten()}, source.flatten(), accumulate);
  return runtime::TensorImpl::make(reshape(read(flat), shape_of(input)), runtime::memory_order(input));
}

Tensor native::index_reduce(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source,
                            std::string_view reduce, bool include_self) {
  const int at = runtime::existing_dim("index_reduce", dim, input);
  Ints expected = trace::to_ints(input.sizes());
  expected[at] = index.numel();
  WEFT_CHECK(index.dim() <= 1 && source.sizes() == IntArrayRef(expected), "index_reduce: an index of shape ",
             index.sizes(), " and a source of shape ", source.sizes(), " do not suit shape ", input.sizes());
  const Tensor places = wrap(runtime::along_dim(read(index.flatten()), at, static_cast<int>(input.dim())));
  return input.scatter_reduce(at, places.expand(expected), source, reduce, include_self);
}

Tensor native::segment_reduce(const Tensor& data, std::string_view reduce, const optional<Tensor>& lengths,
                              const optional<Tensor>& indices, const optional<Tensor>& offsets, int64_t axis,
                              bool /*unsafe*/, const optional<Scalar>& initial) {
  const char* const op = "segment_reduce";
  runtime::check_floating(op, data.dtype());
  WEFT_CHECK(!runtime::is_given(indices) && runtime::is_given(lengths) != runtime::is_given(offsets), op,
             ": give either lengths or offsets");
  const Tensor& given = runtime::is_given(lengths) ? *lengths : *offsets;
  WEFT_CHECK(given.dim() == 1 && runtime::existing_dim(op, axis, data) == 0, op,
             ": only dim 0 can be cut, by a vector");
  const bool is_extreme = reduce == "max" || reduce == "min";
  WEFT_CHECK(is_extreme || reduce == "sum" || reduce == "mean" || reduce == "prod", op, ": there is no reduction \"",
             reduce, '"');

  const Tensor counts = runtime::is_given(lengths) ? given : given.diff();
  const Tensor rows =
      runtime::is_given(lengths) ? data : data.slice(0, given[0].item<int64_t>(), given[-1].item<int64_t>());
  const Tensor segments = weft::repeat_interleave(counts.to(kInt64), /*output_size=*/optional(rows.size(0)));
  double identity = reduce == "prod" ? 1 : 0;
  if (is_extreme) identity = (reduce == "max" ? -1 : 1) * std::numeric_limits<double>::infinity();
  Ints shape = trace::to_ints(data.sizes());
  shape[0] = counts.size(0);
  const std::string combiner = reduce == "mean" ? "sum" : str(is_extreme ? "a" : "", reduce);
  Tensor totals = data.new_full(shape, initial.value_or(identity)).index_reduce(0, segments, rows, combiner);
  if (reduce != "mean") return totals;
  return totals /
         wrap(runtime::along_dim(read(initial ? counts.clamp_min(1) : counts), 0, static_cast<int>(data.dim())));
}

const Tensor& native::embedding_renorm_(const Tensor& weight, const Tensor& indices, double max_norm,
                                        double norm_type) {
  WEFT_CHECK(weight.dim() == 2, "embedding_renorm_: the weight must be a matrix, but its shape is ", weight.sizes());
  const NoGradGuard no_grad;
  const Tensor places = indices.flatten().to(kInt64);
  const Tensor rows = weight.index_select(0, places);
  const Tensor norms = rows.norm(norm_type, 1, true);
  return weight.index_copy_(0, places, weft::where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows));
}

Tensor native::nonzero_static(const Tensor& input, int64_t size, int64_t fill_value) {
  trace::check_shape("nonzero_static", size);
  const Tensor filler = input.new_full({size, input.dim()}, fill_value, kInt64);
  return weft::cat({input.nonzero(), filler}).index_select(0, weft::arange(size, filler.options()));
}

Tensor native::combinations(const Tensor& input, int64_t count, bool with_replacement) {
  WEFT_CHECK(input.dim() == 1 && count >= 0, "combinations: cannot choose ", count, " elements of shape ",
             input.sizes());
  if (count == 0) return input.new_empty({0});
  // Each round extends every row of indices by each index that may follow its last.
  const Tensor all = weft::arange(input.size(0), input.options().dtype(kInt64));
  Tensor rows = all.unsqueeze(1);
  for (int64_t chosen = 1; chosen < count; ++chosen) {
    const Tensor last = rows.slice(1, -1);
    const Tensor pairs = (with_replacement ? last <= all : last < all).nonzero();
    rows = weft::cat({rows.index_select(0, pairs.select(1, 0)), pairs.slice(1, 1)}, 1);
  }
  return input.index({rows});
}

}  // namespace weft
