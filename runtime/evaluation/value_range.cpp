#include "runtime/evaluation/value_range.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/element.hpp"
#include "runtime/evaluation/evaluate.hpp"
#include "runtime/evaluation/sizes.hpp"
#include "trace/symbol.hpp"

namespace weft::runtime {
namespace {

using trace::Node;
using trace::Primitive;
using trace::ScalarOp;
using trace::Value;
using Ignored = std::optional<int64_t>;
using Real = long double;

constexpr ValueRange kNoElements{.lowest = std::numeric_limits<Real>::infinity(),
                                 .highest = -std::numeric_limits<Real>::infinity()};
constexpr ValueRange kAnyFloat{.lowest = std::numeric_limits<Real>::quiet_NaN(),
                               .highest = std::numeric_limits<Real>::quiet_NaN()};

// A proof looks at no more nodes than this, so that its cost does not follow the model's depth.
constexpr int kMostNodesInProof = 128;

// Scanning so many elements costs about as much as the plan that a proof saves. A larger tensor is scanned when a
// second proof needs it: so a data set is, and a buffer that is written between every two reads is not.
constexpr int64_t kScannedAtOnce = int64_t{1} << 16;

bool is_unknown(ValueRange range) { return std::isnan(range.lowest); }
bool has_no_elements(ValueRange range) { return range.lowest > range.highest; }
ValueRange only(Real number) { return {.lowest = number, .highest = number}; }

ValueRange joined(ValueRange a, ValueRange b) {
  if (is_unknown(a) || is_unknown(b)) return kAnyFloat;
  return {.lowest = std::min(a.lowest, b.lowest), .highest = std::max(a.highest, b.highest)};
}

ValueRange range_of_dtype(ScalarType dtype) {
  if (!isIntegralType(dtype, true)) return kAnyFloat;
  return kernels::visit_dtype(dtype, []<class T>(T) -> ValueRange {
    if constexpr (std::is_integral_v<T>) {
      return {.lowest = std::numeric_limits<T>::min(), .highest = std::numeric_limits<T>::max()};
    } else {
      return kAnyFloat;
    }
  });
}

// Integers wrap, so a range that leaves its dtype says nothing.
ValueRange held_in(ScalarType dtype, ValueRange range) {
  const ValueRange whole = range_of_dtype(dtype);
  return has_no_elements(range) || (range.lowest >= whole.lowest && range.highest <= whole.highest) ? range : whole;
}

ValueRange cast_range(ValueRange source, ScalarType to) {
  if (to == kBool || isComplexType(to)) return range_of_dtype(to);
  if (has_no_elements(source)) return source;
  if (!isFloatingType(to))
    return held_in(to, {.lowest = std::trunc(source.lowest), .highest = std::trunc(source.highest)});
  // Rounding keeps order, and every float type holds these numbers exactly.
  constexpr Real kExact = 256;
  const bool is_small = source.lowest >= -kExact && source.highest <= kExact;
  return is_small ? ValueRange{.lowest = std::floor(source.lowest), .highest = std::ceil(source.highest)} : kAnyFloat;
}

// For a function that is monotonic in each operand.
template <class Function>
ValueRange at_corners(ValueRange a, ValueRange b, const Function& function) {
  const auto [lowest, highest] = std::minmax({function(a.lowest, b.lowest), function(a.lowest, b.highest),
                                              function(a.highest, b.lowest), function(a.highest, b.highest)});
  return {.lowest = lowest, .highest = highest};
}

// The operands are integers or bools, and the result may yet have to wrap.
ValueRange integer_range(ScalarOp op, ValueRange a, ValueRange b) {
  const bool are_natural = a.lowest >= 0 && b.lowest >= 0;
  switch (op) {
    case ScalarOp::add: return at_corners(a, b, std::plus());
    case ScalarOp::sub: return at_corners(a, b, std::minus());
    case ScalarOp::mul: return at_corners(a, b, std::multiplies());
    case ScalarOp::lt: return at_corners(a, b, [](Real x, Real y) { return x < y ? 1.0L : 0.0L; });
    case ScalarOp::div:
      if (b.lowest < 1) break;
      return at_corners(a, b, [](Real x, Real y) {
        const int64_t quotient = static_cast<int64_t>(x) / static_cast<int64_t>(y);
        return static_cast<Real>(quotient);
      });
    case ScalarOp::rem:
      if (b.lowest < 1) break;
      return {.lowest = a.lowest < 0 ? 1 - b.highest : 0, .highest = b.highest - 1};
    case ScalarOp::bit_and:
      if (are_natural) return {.lowest = 0, .highest = std::min(a.highest, b.highest)};
      if (b.lowest >= 0) return {.lowest = 0, .highest = b.highest};
      break;
    case ScalarOp::bit_or:
    case ScalarOp::bit_xor:
      if (are_natural) return {.lowest = 0, .highest = a.highest + b.highest};
      break;
    default: break;
  }
  return kAnyFloat;
}

template <class T>
ValueRange scan(IntArrayRef sizes, const kernels::Strided& elements, Ignored ignored) {
  using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
  Wide lowest = std::numeric_limits<Wide>::max();
  Wide highest = std::numeric_limits<Wide>::lowest();
  bool has_nan = false;
  const int64_t step = elements.inner_stride();
  kernels::for_each_line<1>(sizes, {elements}, [&](const std::array<int64_t, 1>& offsets, int64_t length) {
    const T* const line = reinterpret_cast<const T*>(elements.data) + offsets[0];
    for (int64_t i = 0; i < length; ++i) {
      const auto element = kernels::convert<Wide>(line[i * step]);
      if constexpr (std::is_integral_v<T>) {
        if (element == ignored) continue;
      } else {
        has_nan |= std::isnan(element);
      }
      lowest = std::min(lowest, element);
      highest = std::max(highest, element);
    }
  });
  if (has_nan) return kAnyFloat;
  return lowest > highest ? kNoElements
                          : ValueRange{.lowest = static_cast<Real>(lowest), .highest = static_cast<Real>(highest)};
}

// These need the evaluation lock.

bool has_range_for(const Node& node, Ignored ignored) {
  return node.side && node.side->range.range && node.side->range.ignored == ignored;
}

ValueRange scan_node(Node& node, int64_t count, Ignored ignored) {
  const int64_t step = 1;
  const ValueRange range = scan_range(node.op.dtype, count, {.data = node.data.get(), .strides = step}, ignored);
  node.side = std::make_unique<trace::SideRecord>(trace::SideRecord{.range = {.range = range, .ignored = ignored}});
  return range;
}

class Prover {
 public:
  ValueRange range_of(const Value& value, Ignored ignored) {
    Node& node = value.node();
    const ScalarType dtype = node.op.dtype;
    if (isComplexType(dtype)) return kAnyFloat;
    if (is_ready(value)) return range_in_memory(node, ignored);
    if (!node.operands.empty() && ++nodes_searched_ > kMostNodesInProof) return range_of_dtype(dtype);
    const ValueRange range = range_of_pending(node, ignored);
    return isFloatingType(dtype) ? range : held_in(dtype, range);
  }

 private:
  static ValueRange range_in_memory(Node& node, Ignored ignored) {
    if (has_range_for(node, ignored)) return *node.side->range.range;
    const trace::Size count = specialized(trace::numel(node.shape));
    if (node.device > trace::kHost || !count.is_constant()) return range_of_dtype(node.op.dtype);
    if (node.side || count.constant() <= kScannedAtOnce) return scan_node(node, count.constant(), ignored);
    node.side = std::make_unique<trace::SideRecord>();
    return range_of_dtype(node.op.dtype);
  }

  static ValueRange positions_in(const trace::Size& count) {
    return {.lowest = 0, .highest = static_cast<Real>(upper_bound(count) - 1)};
  }

  // The last operands tend to be clamp limits, so visit them before the search budget runs out.
  ValueRange range_of_any(std::span<const Value> operands, Ignored ignored) {
    ValueRange range = kNoElements;
    for (size_t i = operands.size(); i-- > 0;) range = joined(range, range_of(operands[i], ignored));
    return range;
  }

  ValueRange range_of_pending(const Node& node, Ignored ignored) {
    const std::span<const Value> operands = node.operands;
    switch (node.op.primitive) {
      case Primitive::scalar:
      case Primitive::constant: {
        const uint64_t bits = node.op.bits();
        const auto number = kernels::read_element<Real>(node.op.dtype, &bits);
        return ignored && number == static_cast<Real>(*ignored) ? kNoElements : only(number);
      }
      case Primitive::size: {
        const auto [lowest, highest] = trace::range_of(node.amount);
        return {.lowest = static_cast<Real>(lowest), .highest = static_cast<Real>(highest)};
      }
      case Primitive::iota: return positions_in(trace::numel(node.shape));
      case Primitive::argsort: return positions_in(node.shape[node.op.dim]);
      case Primitive::reshape:
      case Primitive::permute:
      case Primitive::expand:
      case Primitive::piece:
      case Primitive::slice:
      case Primitive::unfold:
      case Primitive::gather: return range_of(operands[0], ignored);
      case Primitive::cat: return range_of_any(operands, ignored);
      case Primitive::overwrite: return range_of_any(operands.first(2), ignored);
      case Primitive::compact:
      case Primitive::spread: return joined(range_of(operands[0], ignored), only(0));
      case Primitive::reduce: return range_of_reduction(node);
      case Primitive::pointwise: return range_of_pointwise(node, ignored);
      default: return kAnyFloat;
    }
  }

  ValueRange range_of_reduction(const Node& node) {
    const Value& source = node.operands.front();
    const trace::Size count = trace::numel(trace::reduced_shape(source.shape(), ~node.op.dims(), false));
    // The min or max of no elements is the dtype's limit.
    const bool is_extreme = node.op.scalar_op == ScalarOp::min || node.op.scalar_op == ScalarOp::max;
    return is_extreme && is_below(0, count) ? range_of(source, {}) : kAnyFloat;
  }

  ValueRange range_of_pointwise(const Node& node, Ignored ignored) {
    const std::span<const Value> operands = node.operands;
    const ScalarOp op = node.op.scalar_op;
    const bool has_integer_operands = isIntegralType(operands.back().dtype(), true);
    if (op == ScalarOp::cast) {
      const bool keeps_values = has_integer_operands && node.op.dtype == kInt64;
      return cast_range(range_of(operands[0], keeps_values ? ignored : Ignored()), node.op.dtype);
    }
    if (op == ScalarOp::select) {
      const ValueRange if_false = range_of(operands[2], ignored);
      const ValueRange if_true = range_of(operands[1], ignored);
      return range_of(operands[0], {}).highest == 0 ? if_false : joined(if_true, if_false);
    }
    if (has_integer_operands && (op == ScalarOp::neg || op == ScalarOp::abs)) {
      const auto [lowest, highest] = range_of(operands[0], {});
      if (op == ScalarOp::neg) return {.lowest = -highest, .highest = -lowest};
      return {.lowest = std::max({lowest, -highest, Real{0}}), .highest = std::max(-lowest, highest)};
    }
    const bool is_extreme = op == ScalarOp::min || op == ScalarOp::max;
    if (operands.size() != 2 || !(is_extreme || has_integer_operands)) return kAnyFloat;
    const ValueRange b = range_of(operands[1], {});
    const ValueRange a = range_of(operands[0], {});
    if (is_unknown(a) || is_unknown(b)) return kAnyFloat;
    if (has_no_elements(a) || has_no_elements(b)) return kNoElements;
    if (!is_extreme) return integer_range(op, a, b);
    return at_corners(a, b, [op](Real x, Real y) { return op == ScalarOp::min ? std::min(x, y) : std::max(x, y); });
  }

  int nodes_searched_ = 0;
};

}  // namespace

ValueRange scan_range(ScalarType dtype, IntArrayRef sizes, const kernels::Strided& elements, Ignored ignored) {
  return kernels::visit_dtype(dtype, [&]<class T>(T) { return scan<T>(sizes, elements, ignored); });
}

ValueRange proved_range(const Value& value, Ignored ignored) {
  const auto lock = lock_nodes();
  return Prover().range_of(value, ignored);
}

ValueRange exact_range(const Value& value, Ignored ignored) {
  const int64_t count = value_without_specializing(trace::numel(value.shape()));
  const auto lock = lock_nodes();
  Node& node = value.node();
  return has_range_for(node, ignored) ? *node.side->range.range : scan_node(node, count, ignored);
}

}  // namespace weft::runtime
