#include "trace/error_status.hpp"

#include <algorithm>
#include <iterator>

#include "trace/builders.hpp"

namespace weft::trace {
namespace {

// `parts` only serves to avoid recording redundant codes, so a long list may be truncated to bound each op's cost.
constexpr size_t kMostParts = 64;

// Once its code has been computed, a status counts as one part. So a list does not grow from step to step.
std::span<const int64_t> parts_to_merge(const ErrorStatus& status) {
  return is_ready(status.code) ? std::span(&status.id, 1) : std::span(status.parts.data(), status.parts.size());
}

}  // namespace

int64_t new_check_id() {
  static constinit std::atomic<int64_t> last{0};
  return ++last;
}

Status status_of_check(int64_t id, Value code) {
  Status status = ErrorStatus::make();
  status->code = with_status(std::move(code), nullptr);
  status->id = id;
  status->parts = {id};
  return status;
}

bool has_passed(const Status& status) {
  if (!status || status->has_passed.load(std::memory_order_relaxed)) return true;
  const Node& code = status->code.node();
  return is_ready(status->code) && code.device <= kHost && *reinterpret_cast<const int64_t*>(code.data.get()) == 0;
}

bool covers(const Status& whole, const Status& part) {
  if (whole == part || has_passed(part)) return true;
  return whole &&
         (std::ranges::binary_search(whole->parts, part->id) || std::ranges::includes(whole->parts, part->parts));
}

Status either(const Status& a, const Status& b) {
  if (has_passed(a)) return has_passed(b) ? nullptr : b;
  if (covers(a, b)) return a;
  if (covers(b, a)) return b;
  Status merged = status_of_check(new_check_id(), pointwise(ScalarOp::max, a->code, b->code));
  merged->parts.clear();
  std::ranges::set_union(parts_to_merge(*a), parts_to_merge(*b), std::back_inserter(merged->parts));
  if (merged->parts.size() > kMostParts) merged->parts = {std::min(a->id, b->id), std::max(a->id, b->id)};
  return merged;
}

Status both(const Status& a, const Status& b) {
  if (has_passed(a) || has_passed(b)) return nullptr;
  if (covers(a, b)) return b;
  if (covers(b, a)) return a;
  return status_of_check(new_check_id(), pointwise(ScalarOp::min, a->code, b->code));
}

Value has_failed(const Status& status) { return pointwise(ScalarOp::ne, status->code, constant(kInt64, 0)); }

Value with_status(Value value, Status status) {
  if (value.node().status == status) return value;
  value = unshared(std::move(value));
  if (status) inherit_device(value.node(), status->code.node().device);
  value.node().status = std::move(status);
  return value;
}

Value depending_on(Value value, const Status& status) {
  if (covers(value.node().status, status)) return value;
  Status joint = either(value.node().status, status);
  return with_status(std::move(value), std::move(joint));
}

}  // namespace weft::trace
