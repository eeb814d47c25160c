#include "weft/nn/attention.hpp"

#include <cmath>
#include <limits>

#include "weft/core.hpp"
#include "weft/nn/init.hpp"

namespace weft::nn {
namespace functional {
namespace {

using Options = MultiheadAttentionForwardFuncOptions;

constexpr const char* kOp = "multi_head_attention_forward";

void check_inputs(const Tensor& query, const Tensor& key, const Tensor& value, const Options& options) {
  const bool fit = query.dim() == 3 && key.dim() == 3 && value.dim() == 3 && key.size(0) == value.size(0) &&
                   key.size(1) == query.size(1) && value.size(1) == query.size(1) &&
                   query.size(2) == options.embed_dim_to_check();
  WEFT_CHECK(fit, kOp, ": needs shapes [L, N, ", options.embed_dim_to_check(), "], [S, N, *] and [S, N, *], but got ",
             query.sizes(), ", ", key.sizes(), " and ", value.sizes());
  WEFT_CHECK(options.num_heads() > 0 && query.size(2) % options.num_heads() == 0, kOp, ": ", query.size(2),
             " features cannot be divided among ", options.num_heads(), " heads");
  WEFT_CHECK(options.bias_k().defined() == options.bias_v().defined(), kOp, ": bias_k and bias_v go together");
}

std::vector<Tensor> project(const Tensor& query, const Tensor& key, const Tensor& value, const Options& options) {
  if (!options.use_separate_proj_weight() && query.is_same(key) && key.is_same(value))
    return linear(query, options.in_proj_weight(), options.in_proj_bias()).chunk(3, -1);
  const std::vector<Tensor> weights =
      options.use_separate_proj_weight()
          ? std::vector{options.q_proj_weight(), options.k_proj_weight(), options.v_proj_weight()}
          : options.in_proj_weight().chunk(3);
  const std::vector<Tensor> biases =
      options.in_proj_bias().defined() ? options.in_proj_bias().chunk(3) : std::vector<Tensor>(3);
  return {functional::linear(query, weights[0], biases[0]), functional::linear(key, weights[1], biases[1]),
          functional::linear(value, weights[2], biases[2])};
}

// [batch, heads, length, a head's features].
Tensor by_head(const Tensor& sequence, int64_t heads) {
  return sequence.unflatten(2, {heads, sequence.size(2) / heads}).permute({1, 2, 0, 3});
}

Tensor with_extra_steps(Tensor sequence, const Tensor& learned, bool add_zeros) {
  const std::array one_step{int64_t{1}, sequence.size(1), sequence.size(2)};
  if (learned.defined()) sequence = cat({sequence, learned.expand(one_step)});
  return add_zeros ? cat({sequence, sequence.new_zeros(one_step)}) : sequence;
}

Tensor as_addend(const Tensor& mask, const Tensor& query) {
  if (mask.is_floating_point()) return mask.to(query.dtype());
  return zeros_like(mask, query.dtype()).masked_fill(mask.to(kBool), -std::numeric_limits<double>::infinity());
}

// Both masks as one addend that broadcasts to [batch, heads, queries, keys], or undefined.
Tensor joint_mask(const Tensor& query, int64_t keys, const Options& options) {
  const int64_t queries = query.size(0);
  const int64_t batch = query.size(1);
  Tensor mask;
  if (const Tensor& given = options.attn_mask(); given.defined()) {
    const std::array each_head{batch * options.num_heads(), queries, keys};
    WEFT_CHECK(given.sizes() == IntArrayRef(each_head) || given.sizes() == IntArrayRef(each_head).slice(1), kOp,
               ": attn_mask must have shape ", IntArrayRef(each_head), " or its last two sizes, but it has ",
               given.sizes());
    // As in libtorch, signed integers are added to the scores.
    const bool is_flags = given.dtype() == kBool || given.dtype() == kUInt8;
    mask = is_flags ? as_addend(given, query) : given.to(query.dtype());
    if (given.dim() == 3) mask = mask.unflatten(0, {batch, options.num_heads()});
  }
  if (const Tensor& given = options.key_padding_mask(); given.defined()) {
    WEFT_CHECK(given.sizes() == IntArrayRef({batch, keys}), kOp, ": key_padding_mask must have shape [", batch, ", ",
               keys, "], but it has ", given.sizes());
    const Tensor padding = as_addend(given, query).unflatten(0, {batch, 1, 1});
    mask = mask.defined() ? mask + padding : padding;
  }
  return mask;
}

}  // namespace

MultiheadAttentionForwardFuncOptions::MultiheadAttentionForwardFuncOptions(
    int64_t embed_dim_to_check, int64_t num_heads, Tensor in_proj_weight, Tensor in_proj_bias, Tensor bias_k,
    Tensor bias_v, bool add_zero_attn, double dropout_p, Tensor out_proj_weight, Tensor out_proj_bias)
    : embed_dim_to_check_(embed_dim_to_check),
      num_heads_(num_heads),
      in_proj_weight_(std::move(in_proj_weight)),
      in_proj_bias_(std::move(in_proj_bias)),
      bias_k_(std::move(bias_k)),
      bias_v_(std::move(bias_v)),
      add_zero_attn_(add_zero_attn),
      dropout_p_(dropout_p),
      out_proj_weight_(std::move(out_proj_weight)),
      out_proj_bias_(std::move(out_proj_bias)) {}

std::tuple<Tensor, Tensor> multi_head_attention_forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                                        const Options& options) {
  check_inputs(query, key, value, options);
  const std::vector<Tensor> projected = project(query, key, value, options);
  const int64_t heads = options.num_heads();
  const Tensor queries = by_head(projected[0], heads);
  const Tensor keys = by_head(with_extra_steps(projected[1], options.bias_k(), options.add_zero_attn()), heads);
  const Tensor values = by_head(with_extra_steps(projected[2], options.bias_v(), options.add_zero_attn()), heads);
  Tensor mask = joint_mask(query, key.size(0), options);
  if (mask.defined() && keys.size(2) > key.size(0)) mask = constant_pad_nd(mask, {0, keys.size(2) - key.size(0)});

  const double dropout_p = options.training() ? options.dropout_p() : 0;
  Tensor weights;
  if (options.need_weights()) {
    const Tensor scores = queries.matmul(keys.mT()) / std::sqrt(static_cast<double>(queries.size(3)));
    weights = weft::dropout((mask.defined() ? scores + mask : scores).softmax(-1), dropout_p, true);
  }
  // The weights that are returned must show the dropout that the output had.
  const Tensor mixed = weights.defined() && dropout_p > 0
                           ? weights.matmul(values)
                           : scaled_dot_product_attention(queries, keys, values, mask, dropout_p);
  if (weights.defined() && options.average_attn_weights()) weights = weights.mean(1);
  return {
      functional::linear(mixed.permute({2, 0, 1, 3}).flatten(2), options.out_proj_weight(), options.out_proj_bias()),
      weights};
}

}  // namespace functional

MultiheadAttentionImpl::MultiheadAttentionImpl(const MultiheadAttentionOptions& attention_options)
    : Cloning(attention_options) {
  MultiheadAttentionImpl::reset();
}

void MultiheadAttentionImpl::reset() {
  const int64_t width = options.embed_dim();
  WEFT_CHECK(width > 0 && options.num_heads() > 0 && width % options.num_heads() == 0, "MultiheadAttention: ", width,
             " features cannot be divided among ", options.num_heads(), " heads");
  WEFT_CHECK(width <= INT32_MAX, "MultiheadAttention: embed_dim ", width, " is too large");
  head_dim = width / options.num_heads();
  const auto add_projection = [&](const char* name, int64_t outputs, int64_t inputs) {
    return register_parameter(name, empty({outputs, inputs}));
  };
  if (options.kdim() == width && options.vdim() == width) {
    in_proj_weight = add_projection("in_proj_weight", 3 * width, width);
  } else {
    q_proj_weight = add_projection("q_proj_weight", width, width);
    k_proj_weight = add_projection("k_proj_weight", width, options.kdim());
    v_proj_weight = add_projection("v_proj_weight", width, options.vdim());
  }
  if (options.bias()) in_proj_bias = register_parameter("in_proj_bias", zeros({3 * width}));
  if (options.add_bias_kv()) {
    bias_k = register_parameter("bias_k", empty({1, 1, width}));
    bias_v = register_parameter("bias_v", empty({1, 1, width}));
  }
  out_proj = register_module("out_proj", Linear(LinearOptions(width, width).bias(options.bias())));
  _reset_parameters();
}

void MultiheadAttentionImpl::_reset_parameters() {
  const auto fill = [](TensorList parameters, const auto& initialiser) {
    for (const Tensor& parameter : parameters) {
      if (parameter.defined()) initialiser(parameter);
    }
  };
  fill({in_proj_weight, q_proj_weight, k_proj_weight, v_proj_weight},
       [](const Tensor& each) { init::xavier_uniform_(each); });
  fill({bias_k, bias_v}, [](const Tensor& each) { init::xavier_normal_(each); });
  fill({in_proj_bias, out_proj->bias}, init::zeros_);
}

std::tuple<Tensor, Tensor> MultiheadAttentionImpl::forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                                           const Tensor& key_padding_mask, bool need_weights,
                                                           const Tensor& attn_mask, bool average_attn_weights) const {
  const auto scope = forward_scope();
  functional::MultiheadAttentionForwardFuncOptions call(options.embed_dim(), options.num_heads(), in_proj_weight,
                                                        in_proj_bias, bias_k, bias_v, options.add_zero_attn(),
                                                        options.dropout(), out_proj->weight, out_proj->bias);
  call.training(is_training()).key_padding_mask(key_padding_mask).attn_mask(attn_mask);
  call.need_weights(need_weights).average_attn_weights(average_attn_weights);
  call.use_separate_proj_weight(!in_proj_weight.defined());
  call.q_proj_weight(q_proj_weight).k_proj_weight(k_proj_weight).v_proj_weight(v_proj_weight);
  return functional::multi_head_attention_forward(query, key, value, call);
}

}  // namespace weft::nn
