// What the op table's well-conditioned float64 samples leave out.
#include <gmock/gmock.h>

#include "weft/core.hpp"

namespace weft {
namespace {

Tensor gradient_of(Tensor (*op)(const Tensor&), const Tensor& at) {
  const Tensor x = at.clone().requires_grad_();
  return autograd::grad({op(x).sum()}, {x})[0];
}

TEST(Linalg, Float32FactorsMultiplyBack) {
  manual_seed(1);
  const Tensor a = randn({3, 40, 25});
  const auto [q, r] = linalg_qr(a, "complete");
  EXPECT_TRUE(q.matmul(r).allclose(a, 1e-4, 1e-4));
  const auto [p, l, u] = linalg_lu(a);
  EXPECT_TRUE(p.matmul(l).matmul(u).allclose(a, 1e-4, 1e-4));
  const auto [left, values, right] = linalg_svd(a);
  EXPECT_TRUE((left.slice(-1, 0, 25) * values.unsqueeze(-2)).matmul(right).allclose(a, 1e-4, 1e-4));
  const Tensor gram = a.mT().matmul(a);
  const auto [eigenvalues, vectors] = linalg_eigh(gram);
  EXPECT_TRUE((vectors * eigenvalues.unsqueeze(-2)).matmul(vectors.mT()).allclose(gram, 1e-3, 1e-3));
  EXPECT_TRUE(gram.matmul(gram.inverse()).allclose(eye(25), 1e-3, 1e-3));
}

TEST(Linalg, ASingularMatrixHasItsCofactorsForAGradient) {
  EXPECT_TRUE(gradient_of(det, tensor({{1.0, 2.0}, {2.0, 4.0}})).allclose(tensor({{4.0, -2.0}, {-2.0, 1.0}}), 1e-5));
}

TEST(Linalg, GradientsHoldAtAnyScale) {
  const Tensor singular = tensor({{1.0, 2.0}, {2.0, 4.0}});
  EXPECT_TRUE((gradient_of(det, singular * 1e-9) * 1e9).allclose(gradient_of(det, singular), 1e-5));
  const Tensor wide = tensor({{1.0, 2.0, 0.0}, {3.0, -4.0, 1.0}});
  EXPECT_TRUE(gradient_of([](const Tensor& x) { return linalg_svdvals(x); }, wide * 1e20)
                  .allclose(gradient_of([](const Tensor& x) { return linalg_svdvals(x); }, wide), 1e-4, 1e-6));
}

TEST(Linalg, ASingularDeterminantRefusesASecondDerivative) {
  const Tensor x = ones({2, 2}, requires_grad());
  EXPECT_THROW(autograd::grad({x.det()}, {x}, {}, true, /*create_graph=*/true), Error);
}

TEST(Linalg, RepeatedValuesLeaveGradientsFinite) {
  EXPECT_TRUE(gradient_of([](const Tensor& x) { return linalg_svdvals(x); }, eye(3)).allclose(eye(3)));
  EXPECT_TRUE(gradient_of([](const Tensor& x) { return linalg_eigvalsh(x); }, eye(3)).allclose(eye(3)));
  EXPECT_TRUE(gradient_of([](const Tensor& x) { return linalg_pinv(x); }, eye(3)).allclose(-ones({3, 3})));
}

TEST(Linalg, AFailureNamesItsMatrixAndSpoilsNothing) {
  const Tensor batch = stack({eye(2), -eye(2)});
  EXPECT_THAT([&] { linalg_cholesky(batch); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("matrix 1 of the batch is not positive-definite")));
  EXPECT_TRUE(std::get<1>(linalg_cholesky_ex(batch)).equal(tensor({0, 1}, kInt32)));
  EXPECT_THROW(linalg_cholesky(eye(2) * NAN), Error);
  EXPECT_THROW(std::get<0>(lu_unpack(eye(2), tensor({1, 3}, kInt32))).sum().item<float>(), Error);
}

TEST(Linalg, TakesEmptyMatrices) {
  EXPECT_EQ(zeros({0, 0}).det().item<float>(), 1);
  EXPECT_EQ(zeros({0, 3, 3}).inverse().sizes(), IntArrayRef({0, 3, 3}));
  EXPECT_TRUE(std::get<0>(linalg_svd(zeros({2, 0}))).equal(eye(2)));
}

TEST(Linalg, AutocastLeavesItsGradientsAlone) {
  const Tensor a = tensor({{1.1, 2.3}, {3.7, 4.1}});
  const Tensor expected = gradient_of(inverse, a);
  const AutocastGuard guard(kCPU);
  EXPECT_TRUE(gradient_of(inverse, a).allclose(expected));
}

}  // namespace
}  // namespace weft
