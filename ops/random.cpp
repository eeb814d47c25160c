// Random ops, on a counter-based generator. Each number is a hash of its call's key and its own position, so drawing is
// a pointwise op and fuses like one.
#include "ops/random.hpp"

#include <bit>
#include <climits>
#include <cmath>
#include <numbers>
#include <numeric>

#include "kernels/memory.hpp"
#include "ops/creation.hpp"
#include "ops/native.hpp"
#include "runtime/tensor/arguments.hpp"
#include "weft/ops/creation.hpp"

namespace weft {
namespace {

using ad::constant;
using runtime::draw_normal;
using runtime::draw_uniform;
using runtime::requested_shape;

thread_local constinit const Generator* current_generator = nullptr;

uint64_t next_key() { return (current_generator != nullptr ? *current_generator : default_generator()).next_key(); }

// int32s whose lowest `bits` bits are random.
Variable random_bits(ShapeRef shape, int bits) {
  const runtime::RandomStream stream;
  if (upper_bound(trace::numel(shape)) <= runtime::RandomStream::kBlockLength)
    return stream.bits_at(Variable(trace::iota(kInt32, shape)), bits);
  const Variable positions(trace::iota(kInt64, shape));
  // The high 32 bits of each position. It goes through float64 because integer division has no vector instruction.
  const Variable high = cast(positions & runtime::integer(-runtime::RandomStream::kBlockLength), kFloat64) * 0x1p-32;
  return stream.bits_at(cast(positions, kInt32), bits, cast(high, kInt32));
}

// The nearest whole number that a floating dtype holds exactly, at or below `number`.
int64_t held_at_or_below(int64_t number, ScalarType dtype) {
  if (!isFloatingType(dtype)) return number;
  const auto width = static_cast<int>(std::bit_width(static_cast<uint64_t>(number < 0 ? ~number : number)));
  const int lost = std::max(width - weft::detail::traits_of(dtype).digits, 0);
  return number >> lost << lost;
}

// One past the largest integer that a dtype holds with no gap below it. For 64-bit integers it is one less, to fit.
int64_t end_of_counting(ScalarType dtype) {
  if (isDifferentiableType(dtype)) return (int64_t{1} << weft::detail::traits_of(dtype).digits) + 1;
  const int bits = dtype == kBool ? 1 : static_cast<int>(elementSize(dtype) * CHAR_BIT) - int{isSignedType(dtype)};
  return bits >= 63 ? INT64_MAX : int64_t{1} << bits;
}

using Distribution = Variable (*)(ShapeRef, ScalarType);

Variable draw(const char* op, Distribution distribution, ShapeRef shape, ScalarType dtype, double scale = 1,
              double shift = 0) {
  trace::check_shape(op, shape);
  if (isComplexType(dtype)) {
    // As in PyTorch, a normal draw's variance is shared between its parts.
    Shape pairs = trace::to_shape(shape);
    pairs.push_back(2);
    const double share = distribution == draw_normal ? std::numbers::sqrt2 / 2 : 1;
    return as_complex(draw(op, distribution, pairs, toRealValueType(dtype), scale * share, shift));
  }
  runtime::check_floating(op, dtype);
  const Variable unit = distribution(shape, dtype);
  if (scale == 1 && shift == 0) return cast(unit, dtype);
  return cast((unit * argument(scale, unit.dtype())) + argument(shift, unit.dtype()), dtype);
}

Variable draw_integers(const char* op, int64_t low, int64_t high, ShapeRef shape, ScalarType dtype) {
  trace::check_shape(op, shape);
  WEFT_CHECK(low < high, op, ": cannot draw from [", low, ", ", high, ")");
  runtime::check_fits(op, low, dtype);
  runtime::check_fits(op, high - 1, dtype);
  // Rounding to a float must not pass either end.
  const int64_t first = low == INT64_MIN ? low : -held_at_or_below(-low, dtype);
  const int64_t last = held_at_or_below(high - 1, dtype);
  WEFT_CHECK(first <= last, op, ": ", dtype_name(dtype), " holds no number in [", low, ", ", high, ")");
  const uint64_t count = static_cast<uint64_t>(last) - static_cast<uint64_t>(first) + 1;
  // Scaling a 47-bit fraction needs no division. Up to here, it biases no number by more than one part in 2^23.
  if (count <= uint64_t{1} << 23) {
    const Variable upper = cast(random_bits(shape, 31), kFloat64) * 0x1p16;
    const Variable scaled =
        (upper + cast(random_bits(shape, 16), kFloat64)) * argument(static_cast<double>(count) * 0x1p-47, kFloat64);
    // The clamp changes no number. It lets the range analysis prove that one is a valid index.
    const Variable whole = pointwise(ScalarOp::max, cast(scaled, kInt32), constant(kInt32, 0));
    const Variable offset = pointwise(ScalarOp::min, whole, argument(static_cast<int64_t>(count) - 1, kInt32));
    return cast(cast(offset, kInt64) + argument(first, kInt64), dtype);
  }

  const Variable range = argument(static_cast<int64_t>(count), kInt64);
  const bool is_wide = count > INT64_MAX;
  const Variable upper = cast(random_bits(shape, is_wide ? 32 : 31), kInt64) * 0x1p16;
  Variable leading = upper + cast(random_bits(shape, 16), kInt64);
  // The remainder is the same in two steps, and only numbers below 2^50 are divided in vectors.
  if (count <= uint64_t{1} << 34) leading = pointwise(ScalarOp::rem, leading, range);
  const Variable bits = (leading * 0x1p16) + cast(random_bits(shape, 16), kInt64);
  if (!is_wide) return cast(pointwise(ScalarOp::rem, bits, range) + argument(first, kInt64), dtype);
  // The range covers over half of int64, so adding or subtracting it once, with wraparound, brings any outlier inside.
  return cast(
      select(bits < argument(first, kInt64), bits + range, select(argument(last, kInt64) < bits, bits - range, bits)),
      dtype);
}

}  // namespace

namespace runtime {

RandomStream::RandomStream() {
  const uint64_t key = next_key();
  keys_ = {Variable(trace::scalar(kInt32, key & UINT32_MAX)), Variable(trace::scalar(kInt32, key >> 32))};
}

Variable RandomStream::bits_at(const Variable& positions, int bits, const Variable& blocks) const {
  const auto hash = [](const Variable& counter, const Variable& key0, const Variable& key1) {
    return Variable(trace::pointwise(ScalarOp::random_bits, counter.value, key0.value, key1.value));
  };
  auto [key0, key1] = keys_;
  // Each block has its own key. Block 0 keeps the stream's key, so a draw does not depend on whether later blocks
  // exist.
  if (blocks) {
    key0 = select(blocks == zero_like(blocks), key0, hash(blocks, key0, key1));
    key1 = key1 + blocks;
  }
  const Variable all = hash(positions, key0, key1);
  return bits == 32 ? all : all & constant(kInt32, std::ldexp(1, bits) - 1);
}

Variable draw_uniform(ShapeRef shape, ScalarType dtype) {
  const ScalarType wide = compute_dtype(dtype);
  const auto fraction = [&](int bits, int scale) {
    return cast(random_bits(shape, bits), wide) * std::ldexp(1, -scale);
  };
  const int digits = weft::detail::traits_of(dtype).digits;
  if (wide == kFloat32) return fraction(digits, digits);
  const Variable high = fraction(26, 26);
  return high + fraction(27, 53);
}

// By Box and Muller's transform.
Variable draw_normal(ShapeRef shape, ScalarType dtype) {
  const ScalarType wide = compute_dtype(dtype);
  const Variable radius = pointwise(ScalarOp::sqrt, pointwise(ScalarOp::log, 1 - draw_uniform(shape, wide)) * -2);
  return radius * pointwise(ScalarOp::cos, draw_uniform(shape, wide) * (2 * std::numbers::pi));
}

}  // namespace runtime

detail::GeneratorScope::GeneratorScope(const optional<Generator>& generator) : previous_(current_generator) {
  if (generator && generator->defined()) current_generator = &*generator;
}

detail::GeneratorScope::~GeneratorScope() { current_generator = previous_; }

Tensor native::rand(IntArrayRef shape, const TensorOptions& options) {
  return runtime::make_leaf(draw("rand", draw_uniform, requested_shape("rand", shape), options.dtype()), options);
}

Tensor native::randn(IntArrayRef shape, const TensorOptions& options) {
  return runtime::make_leaf(draw("randn", draw_normal, requested_shape("randn", shape), options.dtype()), options);
}

Tensor native::rand_symint(SymIntArrayRef shape, const TensorOptions& options) {
  return runtime::make_leaf(draw("rand", draw_uniform, requested_shape("rand", shape), options.dtype()), options);
}

Tensor native::randn_symint(SymIntArrayRef shape, const TensorOptions& options) {
  return runtime::make_leaf(draw("randn", draw_normal, requested_shape("randn", shape), options.dtype()), options);
}

Tensor native::rand_like(const Tensor& input, const TensorOptions& options) {
  return runtime::make_leaf_like(
      input, draw("rand_like", draw_uniform, shape_of(input), options.dtype_opt().value_or(input.dtype())), options);
}

Tensor native::randn_like(const Tensor& input, const TensorOptions& options) {
  return runtime::make_leaf_like(
      input, draw("randn_like", draw_normal, shape_of(input), options.dtype_opt().value_or(input.dtype())), options);
}

Tensor native::randint(int64_t low, int64_t high, IntArrayRef shape, const TensorOptions& options) {
  return runtime::make_leaf(
      draw_integers("randint", low, high, requested_shape("randint", shape), options.dtype_opt().value_or(kInt64)),
      options);
}

Tensor native::randint_symint(int64_t low, int64_t high, SymIntArrayRef shape, const TensorOptions& options) {
  return runtime::make_leaf(
      draw_integers("randint", low, high, requested_shape("randint", shape), options.dtype_opt().value_or(kInt64)),
      options);
}

Tensor native::randint_like(const Tensor& input, int64_t low, int64_t high, const TensorOptions& options) {
  const ScalarType dtype = options.dtype_opt().value_or(input.dtype());
  return runtime::make_leaf_like(input, draw_integers("randint_like", low, high, shape_of(input), dtype), options);
}

Tensor native::normal(double mean, double std, IntArrayRef shape, const optional<Generator>& generator,
                      const TensorOptions& options) {
  const detail::GeneratorScope scope(generator);
  WEFT_CHECK(std >= 0, "normal: the standard deviation ", std, " is negative");
  return runtime::make_leaf(draw("normal", draw_normal, requested_shape("normal", shape), options.dtype(), std, mean),
                            options);
}

// A shuffle is serial, so it runs at the call.
Tensor native::randperm(int64_t n, const TensorOptions& options) {
  trace::check_shape("randperm", n);
  const ScalarType dtype = options.dtype_opt().value_or(kInt64);
  runtime::check_fits("randperm", n > 0 ? n - 1 : 0, dtype);
  trace::Data memory = kernels::allocate(n * elementSize(kInt64));
  const std::span order(reinterpret_cast<int64_t*>(memory.get()), n);
  std::iota(order.begin(), order.end(), 0);
  const uint64_t key = next_key();
  for (uint64_t count = order.size(); count > 1; --count)
    std::swap(order[count - 1], order[runtime::mixed_bits(key + (count * runtime::kKeyIncrement)) % count]);
  return runtime::make_leaf(cast(Variable(trace::input(kInt64, {n}, std::move(memory))), dtype), options);
}

const Tensor& native::uniform_(const Tensor& input, double from, double to, const optional<Generator>& generator) {
  const detail::GeneratorScope scope(generator);
  if (input.is_complex()) {
    weft::view_as_real(input).uniform_(from, to);
    return input;
  }
  WEFT_CHECK(from <= to, "uniform_: cannot draw from [", from, ", ", to, ")");
  for (const double number : {from, to, to - from}) runtime::check_fits("uniform_", number, input.dtype());
  const Variable drawn = draw("uniform_", draw_uniform, shape_of(input), input.dtype(), to - from, from);
  // Rounding may reach the end, which is excluded.
  const ScalarType wide = runtime::compute_dtype(input.dtype());
  const Variable is_end = cast(drawn, wide) == cast(argument(to, input.dtype()), wide);
  input.impl()->write("uniform_", ad::select(is_end, argument(from, input.dtype()), drawn));
  return input;
}

const Tensor& native::normal_(const Tensor& input, double mean, double std, const optional<Generator>& generator) {
  const detail::GeneratorScope scope(generator);
  WEFT_CHECK(std >= 0, "normal_: the standard deviation ", std, " is negative");
  input.impl()->write("normal_", draw("normal_", draw_normal, shape_of(input), input.dtype(), std, mean));
  return input;
}

const Tensor& native::random_(const Tensor& input, int64_t from, optional<int64_t> to,
                              const optional<Generator>& generator) {
  const detail::GeneratorScope scope(generator);
  input.impl()->write("random_", draw_integers("random_", from, to.value_or(end_of_counting(input.dtype())),
                                               shape_of(input), input.dtype()));
  return input;
}

}  // namespace weft
