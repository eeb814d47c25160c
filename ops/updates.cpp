#include "weft/ops/updates.hpp"

#include <algorithm>

#include "runtime/settings/settings.hpp"
#include "runtime/tensor/agreement.hpp"
#include "runtime/tensor/arguments.hpp"
#include "trace/fragment.hpp"
#include "weft/autograd.hpp"

namespace weft {
namespace {

using runtime::argument;
using runtime::ScalarOp;
using runtime::shape_of;
using runtime::Value;
using runtime::Variable;

constexpr const char* kAdam = "adam_update_";

// All that decides which values an update reads, and what it makes of them.
struct AdamForm {
  ScalarType dtype = kFloat32;  // That it computes in.
  trace::DeviceId device = trace::kHost;
  bool has_penalty = false;
  bool decays = false;
  bool keeps_largest = false;

  bool operator==(const AdamForm&) const = default;
};

AdamForm form_of(const AdamTensors& own, const AdamFactors& factors) {
  runtime::check_floating(kAdam, own.parameter.dtype());
  return {.dtype = runtime::compute_dtype(own.parameter.dtype()),
          .device = runtime::device_of(own.parameter),
          .has_penalty = factors.penalty != 0,
          .decays = factors.decay != 0,
          .keeps_largest = own.largest_mean_square.defined()};
}

// In the order that their values are read. All but the first are written.
trace::SmallVector<const Tensor*, 5> tensors_of(const AdamTensors& own) {
  trace::SmallVector<const Tensor*, 5> tensors{&own.gradient, &own.mean, &own.mean_square};
  if (own.largest_mean_square.defined()) tensors.push_back(&own.largest_mean_square);
  tensors.push_back(&own.parameter);
  return tensors;
}

// `values` are the numbers, and then each parameter's tensors. It returns the new values of those that are written.
std::vector<Value> record_updates(const AdamForm& form, std::span<const Value> values) {
  auto unread = values.begin();
  const auto next = [&] { return Variable(*unread++); };
  const Variable beta1 = next();
  const Variable rest1 = next();
  const Variable beta2 = next();
  const Variable rest2 = next();
  const Variable penalty = form.has_penalty ? next() : Variable();
  const Variable kept = form.decays ? next() : Variable();
  const Variable rate = next();
  const Variable eps = next();

  std::vector<Value> results;
  while (unread != values.end()) {
    const Variable bare_gradient = next();
    const Variable old_mean = next();
    const Variable old_square = next();
    const Variable old_largest = form.keeps_largest ? next() : Variable();
    const Variable parameter = next();
    const Variable gradient = penalty ? bare_gradient + (penalty * parameter) : bare_gradient;
    const Variable mean = (old_mean * beta1) + (gradient * rest1);
    const Variable latest = (old_square * beta2) + (rest2 * gradient * gradient);
    const Variable square = old_largest ? pointwise(ScalarOp::max, old_largest, latest) : latest;
    const Variable step = rate * mean / (pointwise(ScalarOp::sqrt, square) + eps);
    results.insert(results.end(), {mean.value, latest.value});
    if (old_largest) results.push_back(square.value);
    results.push_back(((kept ? parameter * kept : parameter) - step).value);
  }
  return results;
}

trace::Operands numbers_of(const AdamForm& form, const AdamFactors& factors, const Operand& rate, const Operand& eps) {
  trace::Operands numbers;
  const auto add = [&](const Scalar& number) { numbers.push_back(argument(number, form.dtype).value); };
  for (const double number : {factors.beta1, 1 - factors.beta1, factors.beta2, 1 - factors.beta2}) add(number);
  if (form.has_penalty) add(factors.penalty);
  if (form.decays) add(1 - factors.decay);
  for (const Operand* const operand : {&rate, &eps}) {
    const Tensor* const tensor = operand->tensor();
    if (tensor == nullptr) {
      add(operand->scalar());
      continue;
    }
    WEFT_CHECK(tensor->dim() == 0, kAdam, ": the rate and eps must have rank 0, but one has shape ", tensor->sizes());
    numbers.push_back(cast(runtime::as_operand(kAdam, form.device, tensor->impl()->read(false)), form.dtype).value);
  }
  return numbers;
}

Value read(const Tensor& tensor, const Tensor& parameter, ScalarType dtype) {
  WEFT_CHECK(runtime::may_equal(shape_of(tensor), shape_of(parameter)), kAdam, ": a parameter has shape ",
             parameter.sizes(), ", but its gradient or state has ", tensor.sizes());
  runtime::check_floating(kAdam, tensor.dtype());
  return cast(runtime::with_shape(kAdam, tensor.impl()->read(false), shape_of(parameter)), dtype).value;
}

// It reads everything before it writes anything. `values` starts as the numbers.
void update_together(ArrayRef<AdamTensors> group, const AdamForm& form, trace::Operands values) {
  values.reserve(values.size() + (5 * group.size()));
  for (const AdamTensors& own : group) {
    for (const Tensor* const tensor : tensors_of(own)) values.push_back(read(*tensor, own.parameter, form.dtype));
    own.parameter.impl()->check_write(kAdam, false);
  }
  const auto record = [&](std::span<const Value> given) { return record_updates(form, given); };
  std::vector<Value> results;
  if (group.size() > 1 && runtime::uses_fragments()) {
    trace::Signature signature(kAdam, 4 * values.size());
    signature.add(trace::current_provenance().site);
    for (const bool flag : {form.has_penalty, form.decays, form.keeps_largest}) signature.add(flag ? 1 : 0);
    results = record_as_fragment(std::move(signature), std::exchange(values, {}), record);
  } else {
    results = record({values.data(), values.size()});
    values.clear();
  }

  auto result = results.begin();
  for (const AdamTensors& own : group) {
    for (const Tensor* const tensor : tensors_of(own)) {
      if (tensor == &own.gradient) continue;
      const Variable value = cast(Variable(std::move(*result++)), tensor->dtype());
      tensor->impl()->write(kAdam, runtime::with_shape(kAdam, value, shape_of(*tensor)));
    }
  }
}

// As tied parameters do. Then one's update must see what another's wrote.
bool may_share_elements(ArrayRef<AdamTensors> tensors) {
  std::vector<const runtime::Storage*> storages;
  storages.reserve(5 * tensors.size());
  bool is_reachable = false;
  for (const AdamTensors& own : tensors) {
    for (const Tensor* const tensor : tensors_of(own)) {
      WEFT_CHECK(tensor->defined(), kAdam, ": a parameter, a gradient or a mean is an undefined tensor");
      runtime::Storage& storage = *tensor->impl()->storage();
      const std::scoped_lock lock(storage.lock);
      is_reachable = is_reachable || storage.reachable;
      storages.push_back(&storage);
    }
  }
  std::ranges::sort(storages);
  return is_reachable || std::ranges::adjacent_find(storages) != storages.end();
}

}  // namespace

void adam_update_(ArrayRef<AdamTensors> tensors, const AdamFactors& factors, const Operand& rate, const Operand& eps) {
  const NoGradGuard no_grad;
  // Outside fused mode each write runs at once, and may take over its buffer only if nothing has been read ahead.
  const bool goes_one_by_one = may_share_elements(tensors) || current_mode() != Mode::fused;
  for (size_t first = 0; first < tensors.size();) {
    const AdamForm form = form_of(tensors[first], factors);
    size_t end = first + 1;
    while (end < tensors.size() && form_of(tensors[end], factors) == form) ++end;
    const trace::Operands numbers = numbers_of(form, factors, rate, eps);
    for (const size_t count = goes_one_by_one ? 1 : end - first; first < end; first += count)
      update_together(tensors.slice(first, count), form, numbers);
  }
}

}  // namespace weft
