// Distances, as functions and as modules.
#pragma once

#include "weft/nn/layer.hpp"
#include "weft/ops/functions.hpp"

namespace weft::nn {

struct CosineSimilarityOptions {
  WEFT_ARG(int64_t, dim) = 1;
  WEFT_ARG(double, eps) = 1e-8;
};

struct PairwiseDistanceOptions {
  WEFT_ARG(double, p) = 2;
  WEFT_ARG(double, eps) = 1e-6;
  WEFT_ARG(bool, keepdim) = false;
};

std::string describe(const CosineSimilarityOptions& options);
std::string describe(const PairwiseDistanceOptions& options);

namespace functional {

using CosineSimilarityFuncOptions = CosineSimilarityOptions;
using PairwiseDistanceFuncOptions = PairwiseDistanceOptions;

Tensor cosine_similarity(const Tensor& x1, const Tensor& x2, const CosineSimilarityFuncOptions& options = {});
Tensor pairwise_distance(const Tensor& x1, const Tensor& x2, const PairwiseDistanceFuncOptions& options = {});
using weft::pdist;

}  // namespace functional

WEFT_LAYER_LIKE(CosineSimilarity, detail::BinaryLayer<CosineSimilarityOptions, functional::cosine_similarity>);
WEFT_LAYER_LIKE(PairwiseDistance, detail::BinaryLayer<PairwiseDistanceOptions, functional::pairwise_distance>);

}  // namespace weft::nn
