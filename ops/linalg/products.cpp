// Powers, exponentials and chains of matrices, which are made of matmuls.
#include <cmath>

#include "ops/linalg/matrices.hpp"

namespace weft {
namespace {

// Taylor's polynomial by Paterson and Stockmeyer's method, in blocks of four terms. It is exact for a norm up to 1.
Tensor exponential_near_zero(const Tensor& x) {
  constexpr int kBlock = 4;
  const int terms = x.dtype() == kFloat64 ? 20 : 12;
  std::vector<Tensor> powers{linalg::identities(x, x.size(-1), x.size(-1)), x};
  while (powers.size() <= kBlock) powers.push_back(powers.back().matmul(x));
  Tensor sum;
  for (int term = terms - 1; term >= 0; --term) {
    if (sum.defined() && term % kBlock == kBlock - 1) sum = sum.matmul(powers[kBlock]);
    const Tensor addend = powers[term % kBlock] / std::tgamma(term + 1);
    sum = sum.defined() ? sum + addend : addend;
  }
  return sum;
}

// Multiplies a chain in the order that takes the fewest operations, which dynamic programming finds.
class MatrixChain {
 public:
  explicit MatrixChain(TensorList matrices)
      : matrices_(matrices), runs_(matrices.size(), std::vector<Run>(matrices.size())) {
    const auto extent = [&](size_t at, int dim) { return static_cast<double>(matrices[at].size(dim)); };
    for (size_t last = 1; last < matrices.size(); ++last) {
      for (size_t first = last; first-- > 0;) {
        for (size_t cut = first; cut < last; ++cut) {
          const double cost = runs_[first][cut].cost + runs_[cut + 1][last].cost +
                              (extent(first, 0) * extent(cut, 1) * extent(last, 1));
          if (cut == first || cost < runs_[first][last].cost) runs_[first][last] = {.cost = cost, .cut = cut};
        }
      }
    }
  }

  Tensor product(size_t first, size_t last) const {
    if (first == last) return matrices_[first];
    const size_t cut = runs_[first][last].cut;
    return product(first, cut).mm(product(cut + 1, last));
  }

 private:
  struct Run {
    double cost = 0;
    size_t cut = 0;  // The last matrix of the left factor.
  };

  TensorList matrices_;
  std::vector<std::vector<Run>> runs_;
};

}  // namespace

Tensor native::linalg_matrix_power(const Tensor& input, int64_t exponent) {
  WEFT_CHECK(input.dim() >= 2 && input.size(-2) == input.size(-1),
             "linalg_matrix_power: needs square matrices, but the shape is ", input.sizes());
  if (exponent == 0) return linalg::identities(input, input.size(-1), input.size(-1)).clone();
  Tensor square = exponent < 0 ? input.inverse() : input.clone();
  Tensor power;
  for (int64_t rest = exponent; rest != 0; rest /= 2) {
    if (rest % 2 != 0) power = power.defined() ? power.matmul(square) : square;
    if (rest / 2 != 0) square = square.matmul(square);
  }
  return power;
}

Tensor native::matrix_power(const Tensor& input, int64_t exponent) {
  return weft::linalg_matrix_power(input, exponent);
}

// By scaling and squaring. Each matrix is halved only as often as it needs, since a squaring doubles the error.
Tensor native::linalg_matrix_exp(const Tensor& input) {
  linalg::check_square("linalg_matrix_exp", input);
  if (input.numel() == 0 || input.size(-1) == 1) return input.exp();
  const Tensor norms = input.detach().abs().sum(-2, /*keepdim=*/true).amax(-1, /*keepdim=*/true);
  const Tensor halvings = weft::where(norms.isfinite(), norms.log2().ceil().clamp_min(0), 0);
  Tensor power = exponential_near_zero(input * (-halvings).exp2());
  const auto most = halvings.max().item<int64_t>();
  for (int64_t done = 0; done < most; ++done) {
    const Tensor factor = weft::where(halvings > done, power, 0);
    power = weft::where(halvings > done, factor.matmul(factor), power);
  }
  return power;
}

Tensor native::matrix_exp(const Tensor& input) { return weft::linalg_matrix_exp(input); }

Tensor native::linalg_multi_dot(TensorList tensors) {
  WEFT_CHECK(tensors.size() >= 2, "linalg_multi_dot: needs two tensors or more");
  std::vector<Tensor> matrices = tensors.vec();
  if (tensors.front().dim() == 1) matrices.front() = tensors.front().unsqueeze(0);
  if (tensors.back().dim() == 1) matrices.back() = tensors.back().unsqueeze(1);
  for (size_t at = 0; at < matrices.size(); ++at) {
    WEFT_CHECK(matrices[at].dim() == 2 && (at == 0 || matrices[at].size(0) == matrices[at - 1].size(1)),
               "linalg_multi_dot: tensor ", at, " has shape ", tensors[at].sizes(),
               ", which does not continue the chain");
  }
  Tensor product = MatrixChain(matrices).product(0, matrices.size() - 1);
  if (tensors.back().dim() == 1) product = product.squeeze(1);
  return tensors.front().dim() == 1 ? product.squeeze(0) : product;
}

Tensor native::chain_matmul(TensorList matrices) {
  return matrices.size() == 1 ? matrices[0].clone() : weft::linalg_multi_dot(matrices);
}

Tensor native::linalg_matmul(const Tensor& input, const Tensor& other) { return input.matmul(other); }

Tensor native::vdot(const Tensor& input, const Tensor& other) { return input.conj().dot(other); }

Tensor native::linalg_vecdot(const Tensor& x, const Tensor& y, int64_t dim) {
  WEFT_CHECK(x.dtype() == y.dtype() && isDifferentiableType(x.dtype()),
             "linalg_vecdot: needs one floating or complex dtype, but got ", dtype_name(x.dtype()), " and ",
             dtype_name(y.dtype()));
  return (runtime::in_compute_dtype(x).conj() * runtime::in_compute_dtype(y)).sum(dim).to(x.dtype());
}

Tensor native::linalg_diagonal(const Tensor& input, int64_t offset, int64_t dim1, int64_t dim2) {
  return input.diagonal(offset, dim1, dim2);
}

Tensor native::linalg_vander(const Tensor& x, optional<int64_t> columns) {
  const Tensor column = weft::atleast_1d(x).unsqueeze(-1);
  const int64_t count = columns.value_or(column.size(-2));
  WEFT_CHECK(count >= 0, "linalg_vander: cannot make ", count, " columns");
  Ints shape = trace::to_ints(column.sizes());
  shape.back() = count;
  return weft::where(weft::arange(count, x.options().dtype(kInt64)) == 0, 1, column.expand(shape)).cumprod(-1);
}

Tensor native::vander(const Tensor& x, optional<int64_t> columns, bool increasing) {
  WEFT_CHECK(x.dim() == 1, "vander: needs a vector, but the shape is ", x.sizes());
  const Tensor powers = weft::linalg_vander(x, columns);
  return increasing ? powers : powers.flip(1);
}

}  // namespace weft
