#include "weft/nn/distance.hpp"

namespace weft::nn::functional {

Tensor cosine_similarity(const Tensor& x1, const Tensor& x2, const CosineSimilarityFuncOptions& options) {
  return weft::cosine_similarity(x1, x2, options.dim(), options.eps());
}

Tensor pairwise_distance(const Tensor& x1, const Tensor& x2, const PairwiseDistanceFuncOptions& options) {
  return weft::pairwise_distance(x1, x2, options.p(), options.eps(), options.keepdim());
}

}  // namespace weft::nn::functional
