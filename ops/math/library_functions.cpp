// The special functions and the samplers that a library computes, and their gradients.
#include <cmath>
#include <mutex>
#include <numbers>
#include <numeric>
#include <random>

#include "kernels/special_functions.hpp"
#include "ops/composite.hpp"
#include "ops/copies.hpp"
#include "ops/math/host_functions.hpp"
#include "ops/math/special.hpp"
#include "ops/random.hpp"

namespace weft {
namespace {

using runtime::on_host;
using Gradients = std::vector<Tensor>;

// I1(x) / x, or its scaled form, from `i1`. Both are a half at 0.
Tensor over_argument(const Tensor& i1, const Tensor& x) {
  return weft::where(x == 0, 0.5, i1 / weft::where(x == 0, 1, x));
}

// The exponential is applied in two halves, since it overflows before the product does.
double bessel_i(int order, double x) {
  const double half = std::exp(std::abs(x) / 2);
  return kernels::scaled_bessel_i(order, x) * half * half;
}

bool wants_gradient(const Operand& operand) { return operand.tensor() != nullptr && operand.tensor()->requires_grad(); }

Tensor incomplete_gamma(const char* op, bool is_upper, const Tensor& a, const Tensor& x) {
  const auto gradient = [=, is_trained = wants_gradient(a)](const Tensor& given, TensorList at) -> Gradients {
    WEFT_CHECK(!is_trained, op, ": the first operand has no gradient");
    return {Tensor(), (is_upper ? -given : given) * (((at[0] - 1) * at[1].log()) - at[1] - at[0].lgamma()).exp()};
  };
  const bool is_narrow = a.dtype() != kFloat64 && x.dtype() != kFloat64 && get_default_dtype() != kFloat64;
  return on_host<double>({op, std::bind_front(kernels::incomplete_gamma, is_upper, is_narrow), gradient}, a, x);
}

uint64_t magnitude_of(int64_t number) { return number < 0 ? -static_cast<uint64_t>(number) : number; }

// A stream of random bits, for the standard library's distributions.
class RandomBits {
 public:
  using result_type = uint64_t;

  explicit RandomBits(uint64_t seed) : state_(runtime::mixed_bits(seed)) {}
  static constexpr uint64_t min() { return 0; }
  static constexpr uint64_t max() { return UINT64_MAX; }
  uint64_t operator()() { return runtime::mixed_bits(state_ += runtime::kKeyIncrement); }

 private:
  uint64_t state_;
};

// `draw` takes the bits and an element's two parameters. It runs on one thread, since the distributions call lgamma,
// which writes a global.
Tensor sampled(const char* op, const Tensor& first, const Tensor& second, const optional<Generator>& generator,
               double (*draw)(RandomBits&, double, double)) {
  const ScalarType dtype = runtime::common_floating_dtype(op, first, second);
  const Tensor seed = weft::randint(INT64_MIN, INT64_MAX, {}, generator, first.options().dtype(kInt64));
  std::vector<Tensor> operands = weft::broadcast_tensors({first.detach().to(kFloat64), second.detach().to(kFloat64)});
  operands.push_back(seed);
  const auto run = [draw](InputBuffers in, OutputBuffers out) {
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    RandomBits bits(in[2].as<int64_t>()[0]);
    std::ranges::transform(in[0].as<double>(), in[1].as<double>(), out[0].as<double>().begin(),
                           [&](double a, double b) { return draw(bits, a, b); });
  };
  const ExternalOp sampler{
      .name = op,
      .shapes = [](TensorList in) { return std::vector<TensorSpec>{{in[0].sizes().vec(), kFloat64}}; },
      .run = run};
  return wrap(ad::with_zero_gradient(read(sampler(operands)[0].to(dtype)), read(first)));
}

constexpr double kMostEvents = 0x1p62;

}  // namespace

Tensor native::special_ndtri(const Tensor& input) {
  const auto gradient = [](const Tensor& given, TensorList at) -> Gradients {
    return {given * (at[1].square() / 2).exp() * std::sqrt(2 * std::numbers::pi)};
  };
  return on_host({"special_ndtri", [](double p, double /*same*/) { return kernels::normal_quantile(p); }, gradient},
                 input);
}

Tensor native::i0(const Tensor& input) {
  const auto gradient = [](const Tensor& given, TensorList at) -> Gradients {
    return {given * weft::special_i1(at[0])};
  };
  return on_host({"i0", [](double x, double /*same*/) { return bessel_i(0, x); }, gradient}, input);
}

Tensor native::special_i1(const Tensor& input) {
  const auto gradient = [](const Tensor& given, TensorList at) -> Gradients {
    return {given * (at[0].i0() - over_argument(at[1], at[0]))};
  };
  return on_host({"special_i1", [](double x, double /*same*/) { return bessel_i(1, x); }, gradient}, input);
}

Tensor native::special_i0e(const Tensor& input) {
  const auto gradient = [](const Tensor& given, TensorList at) -> Gradients {
    return {given * (weft::special_i1e(at[0]) - (at[0].sign() * at[1]))};
  };
  return on_host({"special_i0e", [](double x, double /*same*/) { return kernels::scaled_bessel_i(0, x); }, gradient},
                 input);
}

Tensor native::special_i1e(const Tensor& input) {
  const auto gradient = [](const Tensor& given, TensorList at) -> Gradients {
    return {given * (weft::special_i0e(at[0]) - (at[0].sign() * at[1]) - over_argument(at[1], at[0]))};
  };
  return on_host({"special_i1e", [](double x, double /*same*/) { return kernels::scaled_bessel_i(1, x); }, gradient},
                 input);
}

Tensor native::igamma(const Tensor& a, const Tensor& x) { return incomplete_gamma("igamma", /*is_upper=*/false, a, x); }
Tensor native::igammac(const Tensor& a, const Tensor& x) {
  return incomplete_gamma("igammac", /*is_upper=*/true, a, x);
}

Tensor native::polygamma(int64_t order, const Tensor& input) {
  WEFT_CHECK(order >= 0 && order < INT16_MAX, "polygamma: there is no order ", order);
  if (order < 2) return order == 0 ? input.digamma() : runtime::trigamma(input);
  const auto gradient = [order](const Tensor& given, TensorList at) -> Gradients {
    return {given * at[0].polygamma(order + 1)};
  };
  const auto value = [order](double x, double /*same*/) { return kernels::polygamma(static_cast<int>(order), x); };
  return on_host({"polygamma", value, gradient}, input);
}

Tensor Tensor::polygamma(int64_t order) const { return weft::polygamma(order, *this); }

const Tensor& Tensor::polygamma_(int64_t order) const {
  runtime::update("polygamma_", *this, polygamma(order));
  return *this;
}

Tensor native::special_zeta(const Operand& s, const Operand& q) {
  const auto gradient = [is_trained = wants_gradient(s)](const Tensor& given, TensorList at) -> Gradients {
    WEFT_CHECK(!is_trained, "special_zeta: the first operand has no gradient");
    return {Tensor(), given * -at[0] * weft::special_zeta(at[0] + 1, at[1])};
  };
  return on_host<double>({"special_zeta", kernels::hurwitz_zeta, gradient}, s, q);
}

detail::TwoTensors native::frexp(const Tensor& input) {
  runtime::check_floating("frexp", input.dtype());
  const auto exponent_of = [](double x, double /*same*/) { return std::isfinite(x) && x != 0 ? std::logb(x) + 1 : 0; };
  const Tensor exponents = on_host({"frexp", exponent_of}, input.detach().to(kFloat64)).to(kInt32);
  return {input.ldexp(-exponents), exponents};
}

Tensor native::gcd(const Tensor& input, const Tensor& other) {
  const auto value = [](int64_t a, int64_t b) {
    return static_cast<int64_t>(std::gcd(magnitude_of(a), magnitude_of(b)));
  };
  return on_host<int64_t>({"gcd", value}, input, other);
}

Tensor native::lcm(const Tensor& input, const Tensor& other) {
  const auto value = [](int64_t a, int64_t b) {
    const uint64_t divisor = std::gcd(magnitude_of(a), magnitude_of(b));
    return divisor == 0 ? 0 : static_cast<int64_t>(magnitude_of(a) / divisor * magnitude_of(b));
  };
  return on_host<int64_t>({"lcm", value}, input, other);
}

Tensor native::poisson(const Tensor& rates, const optional<Generator>& generator) {
  return sampled("poisson", rates, rates, generator, [](RandomBits& bits, double rate, double /*same*/) {
    WEFT_CHECK(rate >= 0 && rate < kMostEvents, "a rate is ", rate);
    return rate == 0 ? 0 : static_cast<double>(std::poisson_distribution<int64_t>(rate)(bits));
  });
}

Tensor native::binomial(const Tensor& counts, const Tensor& probabilities, const optional<Generator>& generator) {
  return sampled("binomial", counts, probabilities, generator, [](RandomBits& bits, double count, double probability) {
    WEFT_CHECK(count >= 0 && count < kMostEvents && probability >= 0 && probability <= 1, "cannot draw ", count,
               " times with a probability of ", probability);
    return static_cast<double>(std::binomial_distribution<int64_t>(static_cast<int64_t>(count), probability)(bits));
  });
}

}  // namespace weft
