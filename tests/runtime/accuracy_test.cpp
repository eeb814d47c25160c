// Values and gradients where a formula, taken as it is written, would cancel or overflow. tests/oracle sweeps every op.
#include <gmock/gmock.h>

#include <cmath>
#include <functional>

#include "tests/support/elements.hpp"
#include "weft/core.hpp"

namespace weft {
namespace {

using support::elements;
using testing::Each;
using testing::ElementsAre;
using testing::IsNan;

using TensorFunction = std::function<Tensor(const Tensor&)>;

Tensor slope_of(const TensorFunction& function, const Tensor& at) {
  const Tensor x = at.detach().requires_grad_();
  return autograd::grad({function(x).sum()}, {x})[0];
}

// However small the number is.
auto within_roundings_of(double expected) { return testing::DoubleNear(expected, 1e-5 * std::abs(expected)); }

TEST(Accuracy, EqualValuesHaveNoSpread) {
  for (const ScalarType dtype : {kFloat32, kFloat64}) {
    for (const double level : {0.1, 123.456, 12345.678, -3.3e9}) {
      for (const int64_t length : {3, 1000, 4096}) {
        const Tensor x = full({2, 6, length}, level, dtype);
        eval({x});
        SCOPED_TRACE(str(dtype, ' ', level, ' ', length));
        for (const Tensor& zeros : {layer_norm(x, {length}), group_norm(x, 2), x.std(2), x.var(0),
                                    batch_norm(x, {}, {}, {}, {}, true, 0.1, 1e-5, false)}) {
          EXPECT_EQ(zeros.abs().max().item<double>(), 0);
        }
      }
    }
  }
}

TEST(Accuracy, ADeviationFitsWhereItsSquareDoesNot) {
  for (const double size : {2e20, 2e-30}) {
    const Tensor x = tensor({-size, 0.0, size});
    EXPECT_THAT(x.std().item<double>(), within_roundings_of(size));
    EXPECT_THAT(elements(slope_of([](const Tensor& a) { return a.std(); }, x)),
                ElementsAre(within_roundings_of(-0.5), 0, within_roundings_of(0.5)));
  }
}

TEST(Accuracy, ConfidentLogitsKeepTheirSmallGradients) {
  const Tensor labels = tensor({0.0, 1.0});
  const auto loss = [&](const Tensor& x) {
    return binary_cross_entropy_with_logits(x, labels, {}, {}, Reduction::None);
  };
  const Tensor logits = tensor({-40.0, 20.0});
  EXPECT_THAT(elements(loss(logits)),
              ElementsAre(within_roundings_of(std::exp(-40)), within_roundings_of(std::exp(-20))));
  EXPECT_THAT(elements(slope_of(loss, logits)),
              ElementsAre(within_roundings_of(std::exp(-40)), within_roundings_of(-std::exp(-20))));
}

TEST(Accuracy, SlopesNeitherCancelNorOverflow) {
  const auto slope = [](const TensorFunction& function, double at) {
    return slope_of(function, tensor(at)).item<double>();
  };
  EXPECT_THAT(slope([](const Tensor& x) { return elu(x); }, -50), within_roundings_of(std::exp(-50)));
  EXPECT_THAT(slope([](const Tensor& x) { return x.pow(-2); }, 0x1p-40), within_roundings_of(-0x1p121));
  EXPECT_THAT(slope([](const Tensor& x) { return x.pow(-2); }, 0x1p40), within_roundings_of(-0x1p-119));
  EXPECT_THAT(slope(&Tensor::cosh, 1e-20), within_roundings_of(1e-20));
  EXPECT_THAT(slope(&Tensor::sinh, 89), within_roundings_of(std::cosh(89)));
  EXPECT_THAT(tensor(-89.25).sinh().item<double>(), within_roundings_of(std::sinh(-89.25)));
}

TEST(Accuracy, ALossOfNanHasNoCleanGradient) {
  const Tensor x = tensor({std::nan("")});
  EXPECT_THAT(elements(slope_of([](const Tensor& a) { return huber_loss(a, zeros({1})); }, x)), Each(IsNan()));
  EXPECT_THAT(elements(slope_of([](const Tensor& a) { return smooth_l1_loss(a, zeros({1})); }, x)), Each(IsNan()));
  EXPECT_THAT(elements(slope_of([](const Tensor& a) { return a.amax(0); }, cat({x, ones({1})}))), Each(IsNan()));
}

TEST(Accuracy, AWindowOfMinusInfinitySendsItsGradientToItsFirstElement) {
  const auto pool = [](const Tensor& x) { return max_pool2d(x, 3, 2, 1); };
  EXPECT_THAT(elements(slope_of(pool, full({1, 2, 4}, -std::numeric_limits<double>::infinity()))),
              ElementsAre(1, 1, 0, 0, 0, 0, 0, 0));
}

TEST(Accuracy, ProbabilitiesPromoteACrossEntropy) {
  const Tensor loss = cross_entropy_loss(zeros({1, 2}, kBFloat16), tensor({{0.3, 0.7}}));
  EXPECT_EQ(loss.dtype(), kFloat32);
  EXPECT_NEAR(loss.item<double>(), std::log(2), 4e-3);
  EXPECT_NEAR(cross_entropy_loss(zeros({4}), tensor({1})).item<double>(), std::log(4), 1e-6);
}

}  // namespace
}  // namespace weft
