#include "weft/nn/embedding.hpp"

#include "weft/core.hpp"
#include "weft/nn/init.hpp"

namespace weft::nn {
namespace {

int64_t padding_row(optional<int64_t> padding_idx, int64_t rows) {
  if (!padding_idx) return -1;
  WEFT_CHECK(*padding_idx >= -rows && *padding_idx < rows, "embedding: padding_idx ", *padding_idx,
             " is out of range for ", rows, " rows");
  return *padding_idx < 0 ? *padding_idx + rows : *padding_idx;
}

template <class From, class To>
To& copy_lookup_options(const From& from, To& to) {
  to.padding_idx(from.padding_idx()).max_norm(from.max_norm()).norm_type(from.norm_type());
  return to.scale_grad_by_freq(from.scale_grad_by_freq()).sparse(from.sparse());
}

template <class From, class To>
To& copy_bag_options(const From& from, To& to) {
  return copy_lookup_options(from, to).mode(from.mode()).include_last_offset(from.include_last_offset());
}

// Also makes the padding index count from the start. A clone, which has a `previous` table, must not share the given
// one.
template <class Options>
Tensor first_table(const char* module, Options& options, const Tensor& previous) {
  if (previous.defined()) options._weight(Tensor());
  const std::array shape{options.num_embeddings(), options.embedding_dim()};
  if (options.padding_idx()) options.padding_idx(padding_row(options.padding_idx(), shape[0]));
  const Tensor& given = options._weight();
  WEFT_CHECK(!given.defined() || given.sizes() == IntArrayRef(shape), module, ": _weight must have shape ",
             IntArrayRef(shape), ", but it has ", given.sizes());
  return given.defined() ? given : weft::empty(shape);
}

void draw_table(const Tensor& weight, optional<int64_t> padding_idx) {
  const NoGradGuard no_grad;
  init::normal_(weight);
  if (padding_idx) weight[*padding_idx].zero_();
}

}  // namespace

Tensor functional::embedding(const Tensor& input, const Tensor& weight, const EmbeddingFuncOptions& options) {
  WEFT_CHECK(weight.dim() == 2, "embedding: the weight must be a matrix, but its shape is ", weight.sizes());
  if (options.max_norm()) embedding_renorm_(weight, input, *options.max_norm(), options.norm_type());
  return weft::embedding(weight, input, padding_row(options.padding_idx(), weight.size(0)),
                         options.scale_grad_by_freq(), options.sparse());
}

Tensor functional::embedding_bag(const Tensor& input, const Tensor& weight, const EmbeddingBagFuncOptions& options) {
  const Tensor& factors = options.per_sample_weights();
  WEFT_CHECK(input.dim() == (options.offsets().defined() ? 1 : 2),
             "embedding_bag: needs a vector of indices with offsets, or a matrix without, but the shape is ",
             input.sizes());
  WEFT_CHECK(!factors.defined() || factors.sizes() == input.sizes(), "embedding_bag: the indices have shape ",
             input.sizes(), ", but per_sample_weights have ", factors.sizes());
  WEFT_CHECK(
      !std::holds_alternative<enumtype::kMax>(options.mode()) || (!options.sparse() && !options.scale_grad_by_freq()),
      "embedding_bag: a maximum allows neither sparse nor scale_grad_by_freq");
  if (options.max_norm()) embedding_renorm_(weight, input, *options.max_norm(), options.norm_type());
  const Tensor offsets =
      input.dim() == 1 ? options.offsets() : arange(input.size(0), input.options().dtype(kInt64)) * input.size(1);
  return std::get<0>(weft::embedding_bag(weight, input.flatten(), offsets, options.scale_grad_by_freq(),
                                         static_cast<int64_t>(options.mode().index()), options.sparse(),
                                         factors.defined() ? factors.flatten() : factors,
                                         options.include_last_offset() && input.dim() == 1, options.padding_idx()));
}

EmbeddingImpl::EmbeddingImpl(const EmbeddingOptions& embedding_options) : Cloning(embedding_options) {
  EmbeddingImpl::reset();
}

void EmbeddingImpl::reset() {
  weight = register_parameter("weight", first_table("Embedding", options, weight));
  if (!options._weight().defined()) reset_parameters();
}

void EmbeddingImpl::reset_parameters() { draw_table(weight, options.padding_idx()); }

Tensor EmbeddingImpl::forward(const Tensor& indices) const {
  const auto scope = forward_scope();
  functional::EmbeddingFuncOptions call;
  return functional::embedding(indices, weight, copy_lookup_options(options, call));
}

Embedding Embedding::from_pretrained(const Tensor& embeddings, const EmbeddingFromPretrainedOptions& options) {
  WEFT_CHECK(embeddings.dim() == 2, "from_pretrained: needs a matrix, but the shape is ", embeddings.sizes());
  EmbeddingOptions own(embeddings.size(0), embeddings.size(1));
  Embedding table(copy_lookup_options(options, own)._weight(embeddings));
  table->weight.requires_grad_(!options.freeze());
  return table;
}

EmbeddingBagImpl::EmbeddingBagImpl(const EmbeddingBagOptions& bag_options) : Cloning(bag_options) {
  EmbeddingBagImpl::reset();
}

void EmbeddingBagImpl::reset() {
  weight = register_parameter("weight", first_table("EmbeddingBag", options, weight));
  if (!options._weight().defined()) reset_parameters();
}

void EmbeddingBagImpl::reset_parameters() { draw_table(weight, options.padding_idx()); }

Tensor EmbeddingBagImpl::forward(const Tensor& input, const Tensor& offsets, const Tensor& per_sample_weights) const {
  const auto scope = forward_scope();
  functional::EmbeddingBagFuncOptions call;
  return functional::embedding_bag(
      input, weight, copy_bag_options(options, call).offsets(offsets).per_sample_weights(per_sample_weights));
}

EmbeddingBag EmbeddingBag::from_pretrained(const Tensor& embeddings, const EmbeddingBagFromPretrainedOptions& options) {
  WEFT_CHECK(embeddings.dim() == 2, "from_pretrained: needs a matrix, but the shape is ", embeddings.sizes());
  EmbeddingBagOptions own(embeddings.size(0), embeddings.size(1));
  EmbeddingBag table(copy_bag_options(options, own)._weight(embeddings));
  table->weight.requires_grad_(!options.freeze());
  return table;
}

}  // namespace weft::nn
