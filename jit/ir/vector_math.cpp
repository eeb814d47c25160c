#include "jit/ir/vector_math.hpp"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <span>

#include "jit/ir/polynomials.hpp"

namespace weft::jit::vector_math {
namespace {

using Coefficients = std::span<const double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// All that differs between float32 and float64.
struct Format {
  int fraction_bits;
  int exponent_bias;
  // Cody-Waite range reduction: each constant is a sum of parts, each part rounded to the format.
  std::array<double, 2> ln2;
  std::array<double, 3> half_pi;
  double exp_limit;      // Beyond it, exp is 0 or infinite; and half of its exponent still fits the format.
  double expm1_limit;    // The first whole number at which exp overflows.
  double sigmoid_limit;  // Below its negative, the sigmoid is 0.
  double erf_limit;      // Where erf has rounded to 1.
  double angle_limit;    // Beyond it, the parts of half_pi are too few.
  Coefficients exp, expm1, log, sin, cos, atan, erf, erfc;

  // From this number up, the format holds only integers.
  double first_whole() const { return static_cast<double>(uint64_t{1} << fraction_bits); }
};

constexpr Format kSingle{.fraction_bits = 23,
                         .exponent_bias = 127,
                         .ln2 = {0x1.62e43p-1, -0x1.05c61p-29},
                         .half_pi = {0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50},
                         .exp_limit = 170,
                         .expm1_limit = 89,
                         .sigmoid_limit = 130,
                         .erf_limit = 4,
                         .angle_limit = 0x1p20,
                         .exp = polynomials::kExpFloat32,
                         .expm1 = polynomials::kExpm1Float32,
                         .log = polynomials::kLogFloat32,
                         .sin = polynomials::kSinFloat32,
                         .cos = polynomials::kCosFloat32,
                         .atan = polynomials::kAtanFloat32,
                         .erf = polynomials::kErfFloat32,
                         .erfc = polynomials::kErfcFloat32};

constexpr Format kDouble{.fraction_bits = 52,
                         .exponent_bias = 1023,
                         .ln2 = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56},
                         .half_pi = {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110},
                         .exp_limit = 1400,
                         .expm1_limit = 710,
                         .sigmoid_limit = 752,
                         .erf_limit = 6,
                         .angle_limit = 0x1p36,
                         .exp = polynomials::kExpFloat64,
                         .expm1 = polynomials::kExpm1Float64,
                         .log = polynomials::kLogFloat64,
                         .sin = polynomials::kSinFloat64,
                         .cos = polynomials::kCosFloat64,
                         .atan = polynomials::kAtanFloat64,
                         .erf = polynomials::kErfFloat64,
                         .erfc = polynomials::kErfcFloat64};

// In both formats, 1 + exp(-kSaturation) rounds to 1.
constexpr double kSaturation = 40;

const Format& format_of(Lanes x) { return x.type == kFloat32 ? kSingle : kDouble; }

template <class T, auto kFunction>
void for_each_lane(void* a, const void* b, int64_t count) {
  auto* const results = static_cast<T*>(a);
  for (int64_t i = 0; i < count; ++i) results[i] = kFunction(results[i], static_cast<const T*>(b)[i]);
}

// A function of two floats, as a LaneFunction for the type of `x`.
template <class Function>
LaneFunction lane_function(Lanes x, Function /*function*/) {
  if (x.type == kFloat32) return for_each_lane<float, Function{}>;
  return for_each_lane<double, Function{}>;
}

int64_t divide_lane(int64_t a, int64_t b) {
  if (b == -1) return static_cast<int64_t>(0 - static_cast<uint64_t>(a));
  return b == 0 ? 0 : a / b;
}

// stretch * P(stretch * x), by Horner's rule. `stretch` is a signed power of two, so it costs no accuracy.
Lanes polynomial(Lanes x, Coefficients coefficients, double stretch = 1) {
  double factor = 1;
  for (size_t i = 0; i < coefficients.size(); ++i) factor *= stretch;
  Lanes sum = x.number(coefficients.back() * factor);
  for (size_t i = coefficients.size() - 1; i-- > 0;) {
    factor /= stretch;
    sum = fma(sum, x, coefficients[i] * factor);
  }
  return sum;
}

// The whole number nearest to a product.
struct Nearest {
  Lanes value;
  Lanes low_bits;  // An integer whose low bits are those of the value plus a chosen offset.
};

// Adding a large enough number pushes the fraction out, and leaves the whole part in the low bits.
Nearest nearest(Lanes x, double factor, int offset) {
  const double shifter = 1.5 * format_of(x).first_whole() + offset;
  const Lanes shifted = fma(x, factor, shifter);
  return {.value = shifted - shifter, .low_bits = shifted.as_integer()};
}

// The power of two whose biased exponent is in the low bits of `exponent`.
Lanes power_of_two(Lanes exponent, Lanes like) { return (exponent << format_of(like).fraction_bits).as(like.type); }

// x - n ln(2)
Lanes minus_ln2_times(Lanes x, Lanes n, double sign = 1) {
  const auto [high, low] = format_of(x).ln2;
  return fma(n, -sign * low, fma(n, -sign * high, x));
}

Lanes small_exp(Lanes r, double sign = 1) { return fma(polynomial(r, format_of(r).exp, sign), r, 1); }

// expm1(stretch * r) / stretch
Lanes small_expm1(Lanes r, double stretch = 1) {
  const Lanes square = r * r;
  return fma(polynomial(r, format_of(r).expm1, stretch), square, r);
}

// A normal, positive x is 2^(exponent + exponent_offset) (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
std::pair<Lanes, Lanes> exponent_and_fraction(Lanes x, LanesOrNumber exponent_offset) {
  const Format& format = format_of(x);
  const VectorBuilder& builder = *x.builder;
  const Lanes lowest = x.number(std::numbers::sqrt2 / 2).as_integer();
  const Lanes one = x.number(1);
  const Lanes moved = x.as_integer() + lowest.pattern(builder[one].bits - builder[lowest].bits);
  const Lanes fraction = moved & moved.pattern((uint64_t{1} << format.fraction_bits) - 1);
  const Lanes f = (fraction + lowest).as(x.type) - 1;
  return {(x.number(format.first_whole()) | (moved >> format.fraction_bits)) - exponent_offset, f};
}

// log(x) - exponent_offset ln(2) + correction, for a normal, positive x.
Lanes normal_log(Lanes x, LanesOrNumber exponent_offset, const Lanes* correction) {
  const Format& format = format_of(x);
  const auto [exponent, f] = exponent_and_fraction(x, exponent_offset);

  // With s = f / (2 + f), 2 s = f - s f: so the leading term is f itself, which is exact.
  const Lanes s = f / (f + 2);
  const Lanes square = s * s;
  Lanes small_terms = fnma(s, fnma(polynomial(square, format.log), square, f), f);
  if (correction != nullptr) small_terms = small_terms + *correction;
  return fma(exponent, format.ln2[0], fma(exponent, format.ln2[1], small_terms));
}

// normal_log() holds the biased exponent as the float first_whole() + exponent, so it subtracts both of these.
double exponent_offset(const Format& format) { return format.first_whole() + format.exponent_bias; }

Lanes with_special_logs(Lanes x, Lanes usual) {
  const Lanes unbounded = select(less(x, kInfinity), usual, x);
  return select(equal(x, 0), x.number(-kInfinity), unbounded) | less(x, 0);
}

// sin(angle + quarter_turns pi / 2), for an angle from 0 to the format's limit.
Lanes turned_sin(Lanes angle, int quarter_turns) {
  const Format& format = format_of(angle);
  const Nearest quadrant = nearest(angle, 2 / std::numbers::pi, quarter_turns);
  Lanes r = angle;
  for (const double part : format.half_pi) r = fma(quadrant.value, -part, r);

  const Lanes square = r * r;
  const Lanes cube = square * r;
  const Lanes sine = fma(polynomial(square, format.sin), cube, r);
  const Lanes cosine = fma(polynomial(square, format.cos), square, 1);
  const Lanes is_even = equal(quadrant.low_bits & quadrant.low_bits.pattern(1), 0);
  const Lanes sign = sign_bit((quadrant.low_bits << (8 * angle.width() - 2)).as(angle.type));
  return select(is_even, sine, cosine) ^ sign;
}

Lanes is_huge_angle(Lanes x) { return less(x.number(format_of(x).angle_limit), magnitude(x)); }

Lanes is_whole(Lanes x) { return equal(round(x, Rounding::toward_zero), x); }

// A double-double: a number with twice the precision, as a sum of two.
struct Pair {
  Lanes high;
  Lanes low;
};

// Dekker's exact sum. Unless `larger` is 0, it must not be the smaller in magnitude.
Pair exact_sum(Lanes larger, Lanes smaller) {
  const Lanes sum = larger + smaller;
  return {.high = sum, .low = (larger - sum) + smaller};
}

Pair exact_product(Lanes a, Lanes b) {
  const Lanes product = a * b;
  return {.high = product, .low = a.number(0) - fnma(a, b, product)};
}

// Of a normal, positive float64, with an error of about 2^-58.
Pair precise_log(Lanes x) {
  const auto [exponent, f] = exponent_and_fraction(x, exponent_offset(kDouble));
  const Pair divisor = exact_sum(x.number(2), f);
  const Lanes reciprocal = x.number(1) / divisor.high;
  const Lanes s = f * reciprocal;
  const Lanes s_error = fnma(s, divisor.low, fnma(s, divisor.high, f)) * reciprocal;
  const Lanes square = s * s;
  const Lanes tail = fma(polynomial(square, kDouble.log), square * s, s_error * fma(square, 2, 2));
  const Pair scaled = exact_product(exponent, x.number(kDouble.ln2[0]));
  const Pair leading = exact_sum(scaled.high, s + s);
  return exact_sum(leading.high, fma(exponent, kDouble.ln2[1], scaled.low + leading.low) + tail);
}

// The power magnifies the logarithm's error, so a large one is left to the C library, as are all the special cases.
Lanes double_pow(Lanes x, Lanes y) {
  constexpr double kLargestPower = 16;
  constexpr double kLargestLogarithm = 700;
  const Pair logarithm = precise_log(x);
  const Pair t = exact_product(logarithm.high, y);
  const Nearest n = nearest(t.high, std::numbers::log2e, kDouble.exponent_bias);
  const Pair r =
      exact_sum(fma(n.value, -kDouble.ln2[0], t.high), fma(n.value, -kDouble.ln2[1], fma(logarithm.low, y, t.low)));
  const Lanes fraction = (r.high + fma(polynomial(r.high, kDouble.expm1), r.high * r.high, r.low)) + 1;
  const Lanes is_normal = less(x.number(std::numeric_limits<double>::min()), x) & less(x, kInfinity);
  const Lanes is_moderate = less(magnitude(y), kLargestPower) & less(magnitude(t.high), kLargestLogarithm);
  // Programs expect whole powers, such as those of 10, to be exact.
  const Lanes is_hard = ~(is_normal & is_moderate) | is_whole(y);
  return call_where(is_hard, lane_function(x, [](auto a, auto b) { return std::pow(a, b); }), x, y,
                    fraction * power_of_two(n.low_bits, x));
}

}  // namespace

Lanes exp(Lanes x) {
  const Format& format = format_of(x);
  const Lanes bounded = at_most(at_least(x, -format.exp_limit), format.exp_limit);
  const Nearest n = nearest(bounded, std::numbers::log2e, 2 * format.exponent_bias);
  const Lanes fraction = small_exp(minus_ln2_times(bounded, n.value));
  if (x.builder->target().has_scale) return binary(VectorOp::scale, fraction, n.value);

  // 2^n may not fit, but its halves do. The first product is exact, so this rounds as `scale` does.
  const Lanes half = n.low_bits >> 1;
  const Lanes partly_scaled = fraction * power_of_two(half, x);
  return partly_scaled * power_of_two(n.low_bits - half, x);
}

Lanes expm1(Lanes x) {
  const Format& format = format_of(x);
  const Lanes bounded = at_most(at_least(x, -kSaturation), format.expm1_limit);
  // Half of the result is computed, since 2^n may overflow where the result does not.
  const Nearest n = nearest(bounded, std::numbers::log2e, format.exponent_bias - 1);
  const Lanes small = small_expm1(minus_ln2_times(bounded, n.value));
  const Lanes half_power = power_of_two(n.low_bits, x);
  const Lanes half = fma(half_power, small, half_power - 0.5);
  const Lanes doubled = half + half;
  const Lanes result = select(equal(n.value, 0), small, doubled);
  return result | sign_bit(x);
}

Lanes log(Lanes x) {
  const Format& format = format_of(x);
  const Lanes is_tiny = less(x, x.pattern(uint64_t{1} << format.fraction_bits));
  const Lanes normal = select(is_tiny, x * format.first_whole(), x);
  const double offset = exponent_offset(format);
  const Lanes offsets = select(is_tiny, x.number(offset + format.fraction_bits), offset);
  return with_special_logs(x, normal_log(normal, offsets, nullptr));
}

Lanes log1p(Lanes x) {
  const Lanes sum = x + 1;
  const Lanes lost = (x - (sum - 1)) / sum;
  const Lanes result = with_special_logs(sum, normal_log(sum, exponent_offset(format_of(x)), &lost));
  return result | sign_bit(x);
}

// tanh|x| = h / (h + 1), where h = expm1(2 |x|) / 2.
Lanes tanh(Lanes x) {
  const Format& format = format_of(x);
  const Lanes bounded = at_most(magnitude(x), kSaturation / 2);
  const Nearest n = nearest(bounded, 2 * std::numbers::log2e, format.exponent_bias);
  // One part of ln(2) is enough: its error grows with n, but the slope of tanh falls much faster.
  const Lanes small = small_expm1(fma(n.value, -format.ln2[0] / 2, bounded), 2);
  const Lanes power = power_of_two(n.low_bits, x);
  const Lanes h = fma(power, small, fma(power, 0.5, -0.5));
  const Lanes result = h / (h + 1);
  return result | sign_bit(x);
}

// c / (c + c exp(-x)), where c is small enough that c exp(-x) stays finite until the result is 0.
Lanes sigmoid(Lanes x) {
  constexpr int kShift = 64;
  constexpr double kScale = 0x1p-64;
  const Format& format = format_of(x);
  const Lanes bounded = at_most(at_least(x, -format.sigmoid_limit), kSaturation);
  const Nearest n = nearest(bounded, -std::numbers::log2e, format.exponent_bias - kShift);
  const Lanes fraction = small_exp(minus_ln2_times(bounded, n.value, -1), -1);
  const Lanes denominator = fma(fraction, power_of_two(n.low_bits, x), kScale);
  return x.number(kScale) / denominator;
}

Lanes sin(Lanes x) {
  const Lanes of_magnitude = turned_sin(magnitude(x), 0);
  const Lanes usual = of_magnitude ^ sign_bit(x);
  return call_where(is_huge_angle(x), lane_function(x, [](auto a, auto) { return std::sin(a); }), x, x, usual);
}

Lanes cos(Lanes x) {
  const Lanes usual = turned_sin(magnitude(x), 1);
  return call_where(is_huge_angle(x), lane_function(x, [](auto a, auto) { return std::cos(a); }), x, x, usual);
}

Lanes erf(Lanes x) {
  const Format& format = format_of(x);
  const Lanes bounded = at_most(magnitude(x), format.erf_limit);
  const Lanes near_zero = fma(polynomial(bounded * bounded, format.erf), bounded, bounded);

  const Lanes log_erfc = polynomial(bounded - 1, format.erfc);
  const Nearest n = nearest(log_erfc, std::numbers::log2e, format.exponent_bias);
  const Lanes fraction = small_exp(fma(n.value, -format.ln2[0], log_erfc));
  const Lanes near_one = fnma(fraction, power_of_two(n.low_bits, x), 1);
  const Lanes result = select(less(bounded, 1), near_zero, near_one);
  return result | sign_bit(x);
}

Lanes atan2(Lanes y, Lanes x) {
  const Lanes rise = magnitude(y);
  const Lanes run = magnitude(x);
  const Lanes is_steep = less(run, rise);
  const Lanes smaller = select(is_steep, run, rise);
  const Lanes quotient = smaller / select(is_steep, rise, run);
  // Two zeros count as flat, and two infinities as the diagonal.
  const Lanes if_equal = select(equal(rise, 0), x.number(0), 1);
  const Lanes t = select(equal(rise, run), if_equal, quotient);

  const Lanes square = t * t;
  const Lanes cube = square * t;
  const Lanes in_octant = fma(polynomial(square, format_of(x).atan), cube, t);
  const Lanes in_quadrant = select(is_steep, x.number(std::numbers::pi / 2) - in_octant, in_octant);
  const Lanes mirrored = x.number(std::numbers::pi) - in_quadrant;
  const Lanes in_half = select(less(x.as_integer(), 0), mirrored, in_quadrant);
  return in_half | sign_bit(y);
}

Lanes pow(Lanes x, Lanes y) {
  if (x.type == kFloat64) return double_pow(x, y);
  // The logarithm needs more precision than the result has.

  const Lanes base = magnitude(x);
  const Lanes wide_base = convert(base, kFloat64);
  const Lanes logarithm = with_special_logs(wide_base, normal_log(wide_base, exponent_offset(kDouble), nullptr));
  Lanes result = convert(exp(logarithm * convert(y, kFloat64)), kFloat32);

  const Lanes is_whole_power = is_whole(y);
  const Lanes is_odd_power = and_not(is_whole_power, is_whole(y * 0.5));
  Lanes is_one = equal(base, 1);
  is_one = is_one & equal(magnitude(y), kInfinity);
  is_one = is_one | equal(x, 1);
  is_one = is_one | equal(y, 0);
  result = select(is_one, x.number(1), result);
  result = result | (sign_bit(x) & is_odd_power);
  const Lanes is_negative = less(x, 0);
  return result | and_not(is_negative & less(base, kInfinity), is_whole_power);
}

Lanes fmod(Lanes x, Lanes y) {
  const Lanes dividend = magnitude(x);
  const Lanes divisor = magnitude(y);
  // While the quotient is a small whole number, it is right or one too many, and the remainder is exact.
  const Lanes quotient = round(dividend / divisor, Rounding::toward_zero);
  const Lanes remainder = fnma(quotient, divisor, dividend);
  const Lanes corrected = remainder + (divisor & less(remainder, 0));
  const Lanes usual = corrected | sign_bit(x);
  const Lanes is_small = less(quotient, format_of(x).first_whole());
  const Lanes is_hard = ~(is_small & less(divisor, kInfinity));
  return call_where(is_hard, lane_function(x, [](auto a, auto b) { return std::fmod(a, b); }), x, y, usual);
}

// A float64 quotient of integers that it holds exactly never rounds up to the next whole number.
Lanes integer_quotient(Lanes a, Lanes b) {
  if (a.type == kInt32) {
    const Lanes dividend = convert(a, kFloat64);
    const Lanes quotient = convert(dividend / convert(b, kFloat64), kInt32);
    return and_not(quotient, equal(b, 0));
  }

  // An integer of magnitude below 2^51, added to the bits of this number, is added to its value too.
  const Lanes shifter = a.as(kFloat64).number(0x1.8p52);
  const Lanes dividend = (a + shifter).as(kFloat64) - shifter;
  const Lanes divisor = (b + shifter).as(kFloat64) - shifter;
  const Lanes quotient = (round(dividend / divisor, Rounding::toward_zero) + shifter).as_integer() - shifter;
  const Lanes usual = and_not(quotient, equal(b, 0));
  const Lanes raised = a + 0x1p50;
  const Lanes is_large = less(a.number(0), (raised | (b + 0x1p50)) >> 51);
  return call_where(is_large, for_each_lane<int64_t, divide_lane>, a, b, usual);
}

Lanes random_bits(Lanes counter, Lanes key0, Lanes key1) {
  const auto mix = [](Lanes x) {
    const Lanes first = x.pattern(0x7feb352dU);
    const Lanes second = x.pattern(0x846ca68bU);
    x = (x ^ (x >> 16)) * first;
    x = (x ^ (x >> 15)) * second;
    return x ^ (x >> 16);
  };
  return mix(mix(mix(counter ^ key0) + key1) ^ key0);
}

}  // namespace weft::jit::vector_math
