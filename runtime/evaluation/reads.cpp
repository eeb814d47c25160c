#include "runtime/evaluation/reads.hpp"

#include <algorithm>

#include "runtime/evaluation/deferred_errors.hpp"
#include "runtime/evaluation/external_calls.hpp"
#include "runtime/evaluation/pending.hpp"
#include "runtime/evaluation/sizes.hpp"

namespace weft::runtime {
namespace {

using trace::Value;

void read(std::span<const Value> values, trace::DeviceId device, const std::function<void()>& download) {
  // A callback may look at tensors that are in memory, but cannot compute the codes of other checks.
  if (is_inside_call() && std::ranges::none_of(values, trace::may_be_poisoned)) {
    evaluate(values);
    if (download) download();
    return;
  }
  for (const Value& value : values) {
    if (evaluation_device(value) == device) report_at_next_read(value.node().status);
  }
  evaluate_with_error_codes(values, device);
  fetch_error_codes();
  if (download) download();
  throw_deferred_errors(device);
}

}  // namespace

void read_values(std::span<const Value> values, trace::DeviceId device, const std::function<void()>& download) {
  read(values, device, download);
  for (const Value& value : values) {
    if (value.node().status) value.node().status->has_passed = true;
  }
}

void read_without_waiting(std::span<const Value> values) { read(values, trace::kHost, {}); }

void evaluate_or_throw(std::span<const Value> values) {
  evaluate_or_recover(values);
  for (const Value& value : values) {
    if (!may_be_poisoned(value)) continue;
    trace::ErrorStatus& status = *value.node().status;
    if (element_of(status.code, 0) != 0) read({&value, 1}, evaluation_device(value), {});
    status.has_passed = true;
  }
}

const trace::Data& data_of(const Value& value) {
  evaluate_or_throw({&value, 1});
  return value.node().data;
}

}  // namespace weft::runtime
