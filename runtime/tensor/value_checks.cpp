#include "runtime/tensor/value_checks.hpp"

#include <algorithm>

#include "runtime/evaluation/progress.hpp"
#include "runtime/evaluation/reads.hpp"
#include "runtime/evaluation/value_range.hpp"
#include "runtime/settings/cause.hpp"
#include "runtime/tensor/arguments.hpp"
#include "runtime/tensor/memory_access.hpp"
#include "trace/symbol.hpp"
#include "weft/execution.hpp"

namespace weft::runtime {
namespace {

constexpr const char* kCheckAtCall = "a check of an index, label, probability or divisor that was still pending";

// A view of up to so many elements is scanned at each check. For a larger one, its storage's range is tried first.
constexpr int64_t kSmallView = 4096;

bool is_on_host(const Value& value) { return value.node().device <= trace::kHost; }

bool lies_within(ValueRange range, long double lowest, long double highest) {
  return range.lowest >= lowest && range.highest <= highest;
}

// The exact range of a tensor whose elements are in the host's memory. `elements` is its value.
std::optional<ValueRange> range_in_memory(const Tensor& tensor, const Value& elements, std::optional<int64_t> ignored) {
  if (!is_on_host(elements) || may_be_poisoned(elements)) return std::nullopt;
  if (is_ready(elements)) return exact_range(elements, ignored);
  const Value whole = storage_value(*tensor.impl());
  if (!whole || !is_ready(whole) || !tensor.impl()->has_known_layout()) return std::nullopt;
  KnownLayout layout = tensor.impl()->known_layout();
  for (size_t dim = 0; dim < layout.sizes.size(); ++dim) {
    if (layout.strides[dim] == 0) layout.sizes[dim] = std::min<int64_t>(layout.sizes[dim], 1);
  }
  std::byte* const first = whole.node().data.get() + (layout.offset * tensor.element_size());
  return scan_range(tensor.dtype(), layout.sizes, {.data = first, .strides = layout.strides}, ignored);
}

[[noreturn]] void throw_at_call(const ErrorMessage& message, int64_t offender) {
  count_error_at_call();
  fail(message.with(offender));
}

void compute_operands(std::span<const Value> operands) {
  const Cause cause(kCheckAtCall);
  evaluate_or_throw(operands);
}

}  // namespace

Variable checked_integers(const Tensor& operand, const IntegerLimits& limits, ErrorMessage message, OnCpu timing) {
  const Value elements = read(operand).value;
  Variable wide = cast(Variable(elements), kInt64);
  const trace::Interval lowest = range_of(specialized(limits.lowest));
  const trace::Interval highest = range_of(specialized(limits.highest));
  const auto is_safe = [&](ValueRange range) { return lies_within(range, lowest.highest, highest.lowest); };
  const auto is_proved = [&] { return is_safe(proved_range(elements, limits.ignored)); };

  const bool is_small = is_at_most(trace::numel(elements.shape()), kSmallView);
  if (!is_small && is_proved()) return wide;
  std::optional<ValueRange> exact = range_in_memory(operand, elements, limits.ignored);
  if (!exact && is_small && is_proved()) return wide;
  const bool has_plain_limits = lowest.lowest == lowest.highest && highest.lowest == highest.highest;
  if (!exact && is_on_host(elements) && has_plain_limits && timing == OnCpu::throws_at_call) {
    compute_operands({&elements, 1});
    exact = exact_range(elements, limits.ignored);
  }
  if (exact && is_safe(*exact)) return wide;
  const bool is_surely_bad = exact && !lies_within(*exact, lowest.lowest, highest.highest);

  Variable is_bad = (wide < size_argument(limits.lowest, kInt64)) | (size_argument(limits.highest, kInt64) < wide);
  if (limits.ignored) is_bad = is_bad & (wide != argument(*limits.ignored, kInt64));
  const OnCpu when = is_surely_bad ? OnCpu::throws_at_call : OnCpu::may_defer;
  return depending_on(zero_where(is_bad, wide), check_none(is_bad, std::move(message), when, wide));
}

Variable checked_index(const char* op, const Tensor& index, const Size& extent, bool allows_negative,
                       std::optional<int64_t> ignored) {
  return checked_integers(index, {.lowest = allows_negative ? -extent : 0, .highest = extent - 1, .ignored = ignored},
                          {.op = op, .text = "index {0} is out of range for a dim of size {1}", .numbers = {extent}});
}

trace::Status check_reals(ArrayRef<Variable> operands, double lowest, double highest, const char* op,
                          const char* text) {
  std::vector<Value> unproved;
  for (const Variable& operand : operands) {
    if (!lies_within(proved_range(operand.value), lowest, highest)) unproved.push_back(operand.value);
  }
  if (std::ranges::all_of(unproved, is_on_host)) {
    compute_operands(unproved);
    for (const Value& value : unproved) {
      if (!lies_within(exact_range(value), lowest, highest)) throw_at_call({.op = op, .text = text}, 0);
    }
    return nullptr;
  }
  trace::Status status;
  for (const Value& value : unproved) {
    const Variable x(value);
    const Variable is_good = (ad::constant(x.dtype(), lowest) <= x) & (x <= ad::constant(x.dtype(), highest));
    status = either(status, check_none(~is_good, {.op = op, .text = text}));
  }
  return status;
}

trace::Status check_none(const Variable& mask, ErrorMessage message, OnCpu timing, const Variable& offenders) {
  // The largest offending value, or INT64_MIN if there is none.
  const Variable none = integer(INT64_MIN);
  const Variable named = offenders ? pointwise(ScalarOp::max, offenders, integer(INT64_MIN + 1)) : integer(0);
  const Variable offender = reduce(ScalarOp::max, select(mask, named, none), trace::all_dims(mask.rank()), false);
  const bool may_defer =
      timing == OnCpu::may_defer && current_mode() == Mode::fused && offender.value.node().device != trace::kUnplaced;
  if (!is_on_host(offender.value) || may_defer)
    return record_assertion((offender != none).value, offender.value, std::move(message));
  compute_operands({&offender.value, 1});
  const int64_t found = element_of(offender.value, 0);
  if (found != INT64_MIN) throw_at_call(message, found);
  return nullptr;
}

}  // namespace weft::runtime
