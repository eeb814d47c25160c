// Tables of vectors, as functions and as a module.
#pragma once

#include <variant>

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
  /* The gradient is a list of rows, which only SGD and Adagrad take. */                  \
  WEFT_ARG(bool, sparse) = false
#define WEFT_BAG_ARGS                                               \
  WEFT_LOOKUP_ARGS;                                                 \
  WEFT_ARG(EmbeddingBagMode, mode) = kMean;                         \
  /* The offsets have one more element, where the last bag ends. */ \
  WEFT_ARG(bool, include_last_offset) = false
// NOLINTEND(bugprone-macro-parentheses)

using EmbeddingBagMode = std::variant<enumtype::kSum, enumtype::kMean, enumtype::kMax>;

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

struct EmbeddingBagOptions {
  EmbeddingBagOptions(int64_t num_embeddings, int64_t embedding_dim)
      : num_embeddings_(num_embeddings), embedding_dim_(embedding_dim) {}

  WEFT_ARG(int64_t, num_embeddings);
  WEFT_ARG(int64_t, embedding_dim);
  WEFT_BAG_ARGS;
  /// The table to start from.
  WEFT_ARG(Tensor, _weight);  // NOLINT(readability-identifier-naming): libtorch's name.
};

struct EmbeddingBagFromPretrainedOptions {
  WEFT_ARG(bool, freeze) = true;
  WEFT_BAG_ARGS;
};

std::string describe(const EmbeddingOptions& options);
std::string describe(const EmbeddingBagOptions& options);

namespace functional {

struct EmbeddingFuncOptions {
  WEFT_LOOKUP_ARGS;
};

Tensor embedding(const Tensor& input, const Tensor& weight, const EmbeddingFuncOptions& options = {});
struct EmbeddingBagFuncOptions {
  /// Where each bag begins in a vector of indices. A matrix of indices has a bag in each row, and no offsets.
  WEFT_ARG(Tensor, offsets);
  WEFT_ARG(Tensor, per_sample_weights);
  WEFT_BAG_ARGS;
};

Tensor embedding_bag(const Tensor& input, const Tensor& weight, const EmbeddingBagFuncOptions& options = {});

using weft::one_hot;

}  // namespace functional

#undef WEFT_BAG_ARGS
#undef WEFT_LOOKUP_ARGS

class EmbeddingImpl : public detail::Cloning<EmbeddingImpl, detail::Layer<EmbeddingOptions>> {
 public:
  EmbeddingImpl(int64_t num_embeddings, int64_t embedding_dim)
      : EmbeddingImpl(EmbeddingOptions(num_embeddings, embedding_dim)) {}
  explicit EmbeddingImpl(const EmbeddingOptions& embedding_options);

  void reset() override;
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

class EmbeddingBagImpl : public detail::Cloning<EmbeddingBagImpl, detail::Layer<EmbeddingBagOptions>> {
 public:
  EmbeddingBagImpl(int64_t num_embeddings, int64_t embedding_dim)
      : EmbeddingBagImpl(EmbeddingBagOptions(num_embeddings, embedding_dim)) {}
  explicit EmbeddingBagImpl(const EmbeddingBagOptions& bag_options);

  void reset() override;
  /// Draws the table from a standard normal, but for zeros at `padding_idx`.
  void reset_parameters();
  Tensor forward(const Tensor& input, const Tensor& offsets = {}, const Tensor& per_sample_weights = {}) const;

  Tensor weight;  ///< [num_embeddings, embedding_dim]
};

class EmbeddingBag : public ModuleHolder<EmbeddingBagImpl> {
 public:
  using ModuleHolder::ModuleHolder;
  using Impl = EmbeddingBagImpl;

  static EmbeddingBag from_pretrained(const Tensor& embeddings, const EmbeddingBagFromPretrainedOptions& options = {});
};

}  // namespace weft::nn
