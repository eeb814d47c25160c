// scaled_dot_product_attention: checks the arguments, and brings them to the shapes that attention_operator.hpp takes.
#include "weft/ops/attention.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/attention_operator.hpp"
#include "ops/autocast.hpp"
#include "ops/images.hpp"
#include "ops/reductions.hpp"

namespace weft {
namespace {

using runtime::Shape;
using runtime::shape_of;
using runtime::ShapeRef;
using runtime::Variable;

constexpr const char* kOp = "scaled_dot_product_attention";

ShapeRef batch_of(const Tensor& sequences) { return shape_of(sequences).slice(0, sequences.dim() - 2); }

// `value` with leading 1s up to the rank of `shape`, and sizes that are sure to broadcast to `shape`.
Variable lined_up(const Variable& value, const Shape& shape) {
  const Variable fitted = runtime::fitted_to_broadcast(kOp, value, shape);
  Shape ranked = fitted.shape();
  ranked.insert(ranked.begin(), shape.size() - ranked.size(), 1);
  return reshape(fitted, ranked);
}

Variable read_sequences(const Tensor& sequences, Shape batch) {
  const Variable elements = runtime::with_computed_sizes(kOp, runtime::read_floating(kOp, sequences, sequences.dtype()),
                                                         static_cast<int>(sequences.dim()) - 2);
  batch.insert(batch.end(), elements.shape().end() - 2, elements.shape().end());
  return lined_up(elements, batch);
}

Variable read_mask(const Tensor& mask, const Tensor& query, const Shape& scores) {
  runtime::check_same_device(kOp, query, mask);
  WEFT_CHECK(mask.dtype() == kBool || mask.dtype() == kFloat32 || mask.dtype() == query.dtype(), kOp,
             ": the mask must be bool, float32 or the query's dtype, but it is ", dtype_name(mask.dtype()));
  WEFT_CHECK(runtime::may_broadcast_to(shape_of(mask), scores), kOp, ": a mask of shape ", mask.sizes(),
             " does not broadcast to the scores' shape, ", IntArrayRef(runtime::resolve(scores)));
  // Undoes any expand() of the mask. Otherwise the mask would be stored at its full size for the blocked loop to read.
  Tensor distinct = mask;
  for (int dim = 0; dim < mask.dim() && !mask.requires_grad(); ++dim) {
    if (mask.impl()->layout().strides[dim] == 0 && is_below(1, shape_of(mask)[dim]))
      distinct = distinct.narrow(dim, 0, 1);
  }
  const Variable elements = lined_up(runtime::read(distinct), scores);
  return mask.dtype() == kBool ? elements : cast(elements, runtime::compute_dtype(query.dtype()));
}

// Grouped-query attention: repeats each head of the keys or values for the consecutive query heads that share it.
Tensor with_heads_of(const Tensor& query, const Tensor& sequences) {
  WEFT_CHECK(
      query.dim() >= 3 && sequences.dim() >= 3 && sequences.size(-3) > 0 && query.size(-3) % sequences.size(-3) == 0,
      kOp, ": the heads of shape ", sequences.sizes(), " do not divide those of the query's, ", query.sizes());
  const int64_t repeats = query.size(-3) / sequences.size(-3);
  return repeats == 1 ? sequences : sequences.repeat_interleave(repeats, -3);
}

void check_sequences(const Tensor& query, const Tensor& key, const Tensor& value) {
  for (const Tensor* other : {&key, &value}) {
    runtime::check_same_device(kOp, query, *other);
    WEFT_CHECK(other->dtype() == query.dtype(), kOp, ": the dtypes ", dtype_name(query.dtype()), " and ",
               dtype_name(other->dtype()), " differ");
  }
  const bool fit = std::min({query.dim(), key.dim(), value.dim()}) >= 2 && query.size(-1) == key.size(-1) &&
                   key.size(-2) == value.size(-2);
  WEFT_CHECK(fit, kOp, ": needs shapes [..., L, E], [..., S, E] and [..., S, V], but got ", query.sizes(), ", ",
             key.sizes(), " and ", value.sizes());
}

// Whether PyTorch would use a flash attention kernel. Those give the result the query's strides, so heads that were
// split off by a view can be merged again by a view. Programs rely on that, so weft matches it.
bool is_flash_shaped(const Tensor& query, const Tensor& key, const Tensor& value, ShapeRef batch,
                     const ops::AttentionArguments& form) {
  const auto suits = [&](const Tensor* each) {
    return each->dim() == 4 && batch_of(*each) == batch && each->size(-1) == query.size(-1) &&
           each->impl()->layout().strides.back() == 1;
  };
  const bool is_refused_on_cpu = form.dropout > 0 || form.mask.grad_node;
  return std::ranges::all_of(std::array{&query, &key, &value}, suits) && (query.is_cuda() || !is_refused_on_cpu);
}

// In a decoder's step each head has one query. The heads that share their keys can then be the queries of one head, so
// that the cache is read once, and is not repeated for them.
bool can_fold_groups(const Tensor& query, const Tensor& key, const Tensor& value, const optional<Tensor>& mask,
                     bool is_causal) {
  if (is_causal || std::min({query.dim(), key.dim(), value.dim()}) < 3) return false;
  const bool is_masked_by_head =
      mask && mask->defined() &&
      ((mask->dim() >= 3 && mask->size(-3) != 1) || (mask->dim() >= 2 && mask->size(-2) != 1));
  const int64_t heads = key.size(-3);
  return query.size(-2) == 1 && !is_masked_by_head && heads > 0 && heads == value.size(-3) && query.size(-3) > heads &&
         query.size(-3) % heads == 0;
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const optional<Tensor>& attn_mask, double dropout_p, bool is_causal,
                                    optional<double> scale, bool enable_gqa) {
  WEFT_AUTOCAST(Tensor, kOp, scaled_dot_product_attention, query, key, value, attn_mask, dropout_p, is_causal, scale,
                enable_gqa)
  const trace::OpScope scope(kOp);
  if (enable_gqa && can_fold_groups(query, key, value, attn_mask, is_causal)) {
    const Tensor grouped = query.squeeze(-2).unflatten(-2, {key.size(-3), query.size(-3) / key.size(-3)});
    const Tensor result = scaled_dot_product_attention(grouped, key, value, attn_mask, dropout_p, false, scale);
    return runtime::wrap(runtime::read(result.flatten(-3, -2).unsqueeze(-2)));
  }
  if (enable_gqa) {
    return scaled_dot_product_attention(query, with_heads_of(query, key), with_heads_of(query, value), attn_mask,
                                        dropout_p, is_causal, scale);
  }
  check_sequences(query, key, value);
  WEFT_CHECK(dropout_p >= 0 && dropout_p <= 1, kOp, ": dropout_p must be from 0 to 1, but it is ", dropout_p);
  const Shape batch =
      runtime::joint_shape(kOp, runtime::joint_shape(kOp, batch_of(query), batch_of(key)), batch_of(value));
  Shape scores = batch;
  scores.push_back(query.size(-2));
  scores.push_back(key.size(-2));
  trace::check_shape(kOp, scores);
  const ops::AttentionArguments form{
      .query = read_sequences(query, batch),
      .key = read_sequences(key, batch),
      .value = read_sequences(value, batch),
      .mask = attn_mask && attn_mask->defined() ? read_mask(*attn_mask, query, scores) : Variable(),
      .scale = scale.value_or(1 / std::sqrt(std::max(1.0, static_cast<double>(query.size(-1))))),
      .is_causal = is_causal,
      .dropout = dropout_p,
      .dtype = query.dtype()};
  const bool follows_query = is_flash_shaped(query, key, value, batch, form);
  return runtime::TensorImpl::make(cast(attend(form), query.dtype()),
                                   follows_query ? runtime::memory_order(query) : runtime::Ints());
}

}  // namespace weft
