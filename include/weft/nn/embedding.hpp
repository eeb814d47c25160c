// Tables of vectors, as functions and as a module.
#pragma once

#include "weft/nn/layer.hpp"
#include "weft/ops/functions.hpp"

namespace weft::nn {

// NOLINTBEGIN(bugprone-macro-parentheses)
#define WEFT_LOOKUP_ARGS                                                                  \
  /* This row gets no gradient. */                                                        \
  WEFT_ARG(optional<int64_t>, padding_idx);                                               \
  /* A row that is looked up is first scaled down, in place, if its norm exceeds this. */ \
  WEFT_ARG(optional<double>, max_norm);                                                   \
  WEFT_ARG(double, norm_type) = 2;                                                        \
  WEFT_ARG(bool, scale_grad_by_freq) = false;                                             \
  /* It must be false. */                                                                 \
  WEFT_ARG(bool, sparse) = false
// NOLINTEND(bugprone-macro-parentheses)

struct EmbeddingOptions {
  EmbeddingOptions(int64_t num_embeddings, int64_t embedding_dim)
      : num_embeddings_(num_embeddings), embedding_dim_(embedding_dim) {}

  WEFT_ARG(int64_t, num_embeddings);
  WEFT_ARG(int64_t, embedding_dim);
  WEFT_LOOKUP_ARGS;
  /// The table to start from.
  WEFT_ARG(Tensor, _weight);  // NOLINT(readability-identifier-naming): libtorch's name.
};

struct EmbeddingFromPretrainedOptions {
  WEFT_ARG(bool, freeze) = true;
  WEFT_LOOKUP_ARGS;
};

std::string describe(const EmbeddingOptions& options);

namespace functional {

struct EmbeddingFuncOptions {
  WEFT_LOOKUP_ARGS;
};

Tensor embedding(const Tensor& input, const Tensor& weight, const EmbeddingFuncOptions& options = {});
using weft::one_hot;

}  // namespace functional

#undef WEFT_LOOKUP_ARGS

class EmbeddingImpl : public detail::Layer<EmbeddingOptions> {
 public:
  EmbeddingImpl(int64_t num_embeddings, int64_t embedding_dim)
      : EmbeddingImpl(EmbeddingOptions(num_embeddings, embedding_dim)) {}
  explicit EmbeddingImpl(const EmbeddingOptions& embedding_options);

  /// Draws the table from a standard normal, but for zeros at `padding_idx`.
  void reset_parameters();
  Tensor forward(const Tensor& indices) const;

  Tensor weight;  ///< [num_embeddings, embedding_dim]
};

class Embedding : public ModuleHolder<EmbeddingImpl> {
 public:
  using ModuleHolder::ModuleHolder;
  using Impl = EmbeddingImpl;

  static Embedding from_pretrained(const Tensor& embeddings, const EmbeddingFromPretrainedOptions& options = {});
};

}  // namespace weft::nn
