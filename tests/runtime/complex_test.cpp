#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <complex>
#include <vector>

#include "weft/core.hpp"

namespace weft {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Number = std::complex<double>;
using namespace std::complex_literals;

std::vector<Number> numbers(const Tensor& tensor) {
  std::vector<Number> elements(tensor.numel());
  tensor.to(kComplexDouble).copy_to(std::as_writable_bytes(std::span(elements)));
  return elements;
}

class Complex : public testing::TestWithParam<std::tuple<Mode, ScalarType>> {
 protected:
  static ScalarType dtype() { return std::get<1>(GetParam()); }

  static Tensor make(const std::vector<Number>& elements) {
    return from_bytes(std::as_bytes(std::span(elements)), std::ssize(elements), kComplexDouble).to(dtype());
  }
  static Tensor four() { return make({1. + 2i, 3. + 4i, 5. + 6i, 7. + 8i}); }

 private:
  ModeGuard mode_{std::get<0>(GetParam())};
};

INSTANTIATE_TEST_SUITE_P(, Complex,
                         testing::Combine(testing::Values(Mode::fused, Mode::eager, Mode::reference),
                                          testing::Values(kComplexFloat, kComplexDouble)));

TEST_P(Complex, IsMadeFromPartsThatBroadcast) {
  const ScalarType part = toRealValueType(dtype());
  const Tensor z = complex(tensor({1, 2}, part).view({2, 1}), tensor({3, 4}, part));
  EXPECT_EQ(z.dtype(), dtype());
  EXPECT_THAT(numbers(z), ElementsAre(1. + 3i, 1. + 4i, 2. + 3i, 2. + 4i));
  EXPECT_THAT(numbers(real(z)), ElementsAre(1, 1, 2, 2));
  EXPECT_THAT(numbers(imag(z)), ElementsAre(3, 4, 3, 4));
}

TEST_P(Complex, IsFilled) {
  EXPECT_THAT(numbers(full({2}, 1.5, dtype())), ElementsAre(1.5, 1.5));
  EXPECT_THAT(numbers(tensor({1, 2}, dtype())), ElementsAre(1, 2));
  const Tensor z = four();
  z[1] = 9;
  EXPECT_THAT(numbers(z), ElementsAre(1. + 2i, 9, 5. + 6i, 7. + 8i));
}

TEST_P(Complex, IsMoved) {
  const auto halves = four().chunk(2);
  EXPECT_THAT(numbers(cat({halves[1], halves[0]})), ElementsAre(5. + 6i, 7. + 8i, 1. + 2i, 3. + 4i));
  EXPECT_THAT(numbers(stack(halves, 1)), ElementsAre(1. + 2i, 5. + 6i, 3. + 4i, 7. + 8i));
  EXPECT_THAT(numbers(four().view({2, 2}).t().clone()), ElementsAre(1. + 2i, 5. + 6i, 3. + 4i, 7. + 8i));
  EXPECT_THAT(numbers(four().index_select(0, tensor({3, 0}))), ElementsAre(7. + 8i, 1. + 2i));
  EXPECT_THAT(numbers(where(tensor({true, false}), halves[0], halves[1])), ElementsAre(1. + 2i, 7. + 8i));
  EXPECT_THAT(numbers(cat({four().narrow(0, 0, 0), halves[0]})), ElementsAre(1. + 2i, 3. + 4i));
}

TEST_P(Complex, IsAdded) {
  const auto halves = four().chunk(2);
  EXPECT_THAT(numbers(halves[0] + halves[1]), ElementsAre(6. + 8i, 10. + 12i));
  EXPECT_THAT(numbers(-halves[0] - 1), ElementsAre(-2. - 2i, -4. - 4i));
  EXPECT_THAT(numbers(halves[0] + tensor({10, 20})), ElementsAre(11. + 2i, 23. + 4i));
  EXPECT_THAT(numbers(four().sum()), ElementsAre(16. + 20i));
}

TEST_P(Complex, IsCast) {
  const Tensor z = make({0, 2i, 2.5 + 1i});
  EXPECT_THAT(numbers(z.to(kFloat16)), ElementsAre(0, 0, 2.5));
  EXPECT_THAT(numbers(z.to(kInt32)), ElementsAre(0, 0, 2));
  EXPECT_THAT(numbers(z.to(kBool)), ElementsAre(0, 1, 1));
}

TEST_P(Complex, PartsAreViews) {
  const Tensor z = four() + 0;
  EXPECT_THAT(imag(z).strides(), ElementsAre(2));
  imag(z).mul_(-1);
  real(z.narrow(0, 1, 2)).zero_();
  EXPECT_THAT(numbers(z), ElementsAre(1. - 2i, -4i, -6i, 7. - 8i));
}

TEST_P(Complex, GradientsFlowThroughSplitsAndSlices) {
  const Tensor z = four().requires_grad_();
  const Tensor out = cat({z.chunk(2)[1], z.narrow(0, 1, 2), z.index_select(0, tensor({1})), z[3].expand({2})});
  out.backward(make({1, 1i, 10, 10i, 100i, 2i, 3}));
  EXPECT_THAT(numbers(z.grad()), ElementsAre(0, 10. + 100i, 1. + 10i, 3. + 3i));
}

TEST_P(Complex, GradientsOfPartsAndCastsArePyTorchs) {
  const Tensor z = make({1. + 2i}).requires_grad_();
  const Tensor loss = (real(z).square() + 3 * imag(z).square() + z.to(kFloat32)).sum();
  const Tensor first = autograd::grad({loss}, {z}, {}, true, true)[0];
  EXPECT_THAT(numbers(first), ElementsAre(3. + 12i));
  EXPECT_THAT(numbers(autograd::grad({imag(first).sum()}, {z})[0]), ElementsAre(6i));

  const Tensor x = ones({1}, toRealValueType(dtype())).requires_grad_();
  const Tensor y = x.detach().clone().requires_grad_();
  (complex(x, y) + x).backward(make({2. + 5i}));
  EXPECT_THAT(numbers(cat({x.grad(), y.grad()})), ElementsAre(4, 5));
}

TEST_P(Complex, AnErrorNamesItsOp) {
  EXPECT_THAT([] { numbers(four().index_select(0, tensor({4}))); }, ThrowsMessage<Error>(HasSubstr("index_select")));
}

TEST(ComplexTensor, Promotes) {
  EXPECT_EQ(promoteTypes(kInt64, kComplexFloat), kComplexFloat);
  EXPECT_EQ(promoteTypes(kFloat64, kComplexFloat), kComplexDouble);
  EXPECT_EQ((ones({2}, kFloat64) + ones({}, kComplexFloat)).dtype(), kComplexDouble);
  EXPECT_EQ((ones({2}, kFloat32) + ones({}, kComplexDouble)).dtype(), kComplexFloat);
  EXPECT_EQ((ones({2}, kComplexFloat) + ones({}, kFloat64)).dtype(), kComplexFloat);
}

TEST(ComplexTensor, WritesReachTheUsersMemory) {
  std::array<Number, 2> memory{1. + 2i, 3. + 4i};
  imag(from_blob(memory.data(), {2}, kComplexDouble)).add_(1);
  EXPECT_THAT(memory, ElementsAre(1. + 3i, 3. + 5i));
}

TEST(ComplexTensor, Prints) {
  EXPECT_EQ(str(complex(tensor({1.0, 2.0}), tensor({3.0, -4.0}))), "  (1,3)\n (2,-4)\n[ CPUComplexFloatType{2} ]");
}

TEST(ComplexTensor, OtherArithmeticThrowsAtTheCall) {
  const Tensor z = ones({2, 2}, kComplexFloat);
  EXPECT_THAT([&] { z.pow(z); }, ThrowsMessage<Error>(HasSubstr("pow: complex")));
  EXPECT_THROW(z.tanh(), Error);
  EXPECT_THROW(z.floor(), Error);
  EXPECT_THROW(z.amax(), Error);
  EXPECT_THROW(z.sum().item(), Error);
  EXPECT_THROW(ones({2, 2}).add_(z), Error);
  EXPECT_THROW(imag(ones({2})), Error);
  EXPECT_THROW(complex(ones({2}), ones({2}, kFloat64)), Error);
  EXPECT_THROW(z.clone().requires_grad_().sum().backward(), Error);
}

TEST_P(Complex, AViewOfPairsSharesWritesAndGradients) {
  const Tensor leaf = arange(8, toRealValueType(dtype())).requires_grad_();
  const Tensor pairs = (leaf * 1).view({4, 2});
  const Tensor z = view_as_complex(pairs.slice(0, 1, 3));
  z.mul_(make({1i}));
  EXPECT_TRUE(pairs.flatten().equal(tensor({0, 1, -3, 2, -5, 4, 6, 7}, leaf.dtype())));
  imag(z).sum().backward();
  EXPECT_TRUE(leaf.grad().equal(tensor({0, 0, 1, 0, 1, 0, 0, 0}, leaf.dtype())));
  z.data_ptr();
  pairs.detach()[2][1].fill_(9);
  EXPECT_THAT(numbers(z), ElementsAre(-3. + 2i, -5. + 9i));
}

TEST_P(Complex, NumbersNormsAndClosenessTakeBothParts) {
  const Tensor z = make({3. + 4i, 12i});
  EXPECT_THAT(numbers((z * 1i) - (2. + 1i)), ElementsAre(-6. + 2i, -14. - 1i));
  EXPECT_EQ(z[0].item<Number>(), 3. + 4i);
  EXPECT_NEAR(z.norm().item<double>(), 13, 1e-5);
  EXPECT_TRUE(z.allclose(z + 1e-5i) && !z.allclose(z + 1e-3i));
}

}  // namespace
}  // namespace weft
