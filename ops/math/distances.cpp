// Distances and similarities between vectors.
#include "autograd/vjp.hpp"
#include "ops/composite.hpp"

namespace weft {
namespace {

using runtime::common_floating_dtype;
using runtime::in_compute_dtype;

// |a - b|² is |a|² - 2 a·b + |b|². Rounding may make that negative. Where it is not positive, the gradient is zero.
Tensor euclidean_by_matmul(const Tensor& a, const Tensor& b) {
  const Tensor squares = (a.square().sum(-1, true) + b.square().sum(-1).unsqueeze(-2)).sub(a.matmul(b.mT()), 2);
  const Tensor is_zero = squares <= 0;
  return squares.masked_fill(is_zero, 1).sqrt().masked_fill(is_zero, 0);
}

}  // namespace

Tensor native::dist(const Tensor& input, const Tensor& other, const Scalar& p) {
  const ScalarType dtype = common_floating_dtype("dist", input, other);
  return (in_compute_dtype(input) - in_compute_dtype(other)).norm(p).to(dtype);
}

Tensor native::pairwise_distance(const Tensor& x1, const Tensor& x2, double p, double eps, bool keepdim) {
  const ScalarType dtype = common_floating_dtype("pairwise_distance", x1, x2);
  return (in_compute_dtype(x1) - in_compute_dtype(x2) + eps).norm(p, -1, keepdim).to(dtype);
}

Tensor native::cosine_similarity(const Tensor& x1, const Tensor& x2, int64_t dim, double eps) {
  const ScalarType dtype = common_floating_dtype("cosine_similarity", x1, x2);
  runtime::wrap_dim("cosine_similarity", dim, std::max(x1.dim(), x2.dim()));
  // As in PyTorch, the gradient takes no notice of the lower limit.
  const auto unit = [&](const Tensor& vectors) {
    const Tensor wide = in_compute_dtype(vectors.to(dtype));
    const Tensor norms = wide.norm(2, dim, /*keepdim=*/true);
    return wide / wrap(ad::with_gradient_of(read(norms.detach().clamp_min(eps)), read(norms)));
  };
  const std::vector<Tensor> both = weft::broadcast_tensors({x1, x2});
  return (unit(both[0]) * unit(both[1])).sum(dim).to(dtype);
}

Tensor native::cdist(const Tensor& x1, const Tensor& x2, double p, optional<int64_t> compute_mode) {
  WEFT_CHECK(x1.dim() >= 2 && x2.dim() >= 2 && x1.size(-1) == x2.size(-1),
             "cdist: needs shapes [..., P, M] and [..., R, M], but got ", x1.sizes(), " and ", x2.sizes());
  const int64_t mode = compute_mode.value_or(0);
  WEFT_CHECK(p >= 0 && mode >= 0 && mode <= 2,
             "cdist: p must be at least 0 and compute_mode from 0 to 2, but they are ", p, " and ", mode);
  const ScalarType dtype = common_floating_dtype("cdist", x1.unsqueeze(-2), x2.unsqueeze(-3));
  const Tensor a = in_compute_dtype(x1.to(dtype));
  const Tensor b = in_compute_dtype(x2.to(dtype));
  constexpr int64_t kMostRowsByDifferences = 25;
  if (p == 2 && (mode == 1 || (mode == 0 && std::max(a.size(-2), b.size(-2)) > kMostRowsByDifferences)))
    return runtime::as_row_major(euclidean_by_matmul(a, b).to(dtype));
  return (a.unsqueeze(-2) - b.unsqueeze(-3)).norm(p, -1).to(dtype);
}

Tensor native::pdist(const Tensor& input, double p) {
  runtime::check_floating("pdist", input.dtype());
  WEFT_CHECK(input.dim() == 2 && p >= 0, "pdist: needs a matrix and p of at least 0, but got shape ", input.sizes(),
             " and ", p);
  const Tensor pairs = weft::triu_indices(input.size(0), input.size(0), 1, input.device());
  const Tensor rows = in_compute_dtype(input);
  return (rows.index_select(0, pairs[0]) - rows.index_select(0, pairs[1])).norm(p, 1).to(input.dtype());
}

}  // namespace weft
