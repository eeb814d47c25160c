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

void limit_norms(const Tensor& weight, const Tensor& indices, double max_norm, double norm_type) {
  const NoGradGuard no_grad;
  const Tensor places = indices.flatten().to(kInt64);
  const Tensor rows = weight.index_select(0, places);
  const Tensor norms = rows.norm(norm_type, 1, true);
  weight.index_copy_(0, places, where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows));
}

}  // namespace

Tensor functional::embedding(const Tensor& input, const Tensor& weight, const EmbeddingFuncOptions& options) {
  WEFT_CHECK(weight.dim() == 2, "embedding: the weight must be a matrix, but its shape is ", weight.sizes());
  if (options.max_norm()) limit_norms(weight, input, *options.max_norm(), options.norm_type());
  return weft::embedding(weight, input, padding_row(options.padding_idx(), weight.size(0)),
                         options.scale_grad_by_freq(), options.sparse());
}

EmbeddingImpl::EmbeddingImpl(const EmbeddingOptions& embedding_options) : Layer(embedding_options) {
  const std::array shape{options.num_embeddings(), options.embedding_dim()};
  if (options.padding_idx()) options.padding_idx(padding_row(options.padding_idx(), shape[0]));
  const Tensor& given = options._weight();
  WEFT_CHECK(!given.defined() || given.sizes() == IntArrayRef(shape), "Embedding: _weight must have shape ",
             IntArrayRef(shape), ", but it has ", given.sizes());
  weight = register_parameter("weight", given.defined() ? given : weft::empty(shape));
  if (!given.defined()) reset_parameters();
}

void EmbeddingImpl::reset_parameters() {
  const NoGradGuard no_grad;
  init::normal_(weight);
  if (options.padding_idx()) weight[*options.padding_idx()].zero_();
}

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

}  // namespace weft::nn
