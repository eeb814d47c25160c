// Deferred errors as data flow. A check that cannot throw at its call is recorded as ordinary nodes that compute an
// error code. Each node inherits a status from its operands, which names the node with their combined code. So the
// compiler knows nothing of errors: a plan always runs to its end, and a cancelled write is a select on the code.
#pragma once

#include <cstdint>

#include "trace/node.hpp"

namespace weft::trace {

// Positive and unique.
int64_t new_check_id();

// The status of one check. `code` is zero or an error's id.
Status status_of_check(int64_t id, Value code);

// True if it is null, or if its code has been computed and is known to be zero.
bool has_passed(const Status& status);

inline bool may_be_poisoned(const Value& value) { return value.node().status && !has_passed(value.node().status); }

// Whether a failure of `part` provably implies a failure of `whole`.
bool covers(const Status& whole, const Status& part);

// A status that fails if either does, and one that fails only if both do.
Status either(const Status& a, const Status& b);
Status both(const Status& a, const Status& b);

// A bool of rank 0, with no status. `status` is not null.
Value has_failed(const Status& status);

// The same elements, with this status in place of their own.
Value with_status(Value value, Status status);

// The same elements, which are also poisoned if `status` fails.
Value depending_on(Value value, const Status& status);

// For a node that is being recorded.
[[gnu::always_inline]] inline void inherit_errors(Node& node, const Node& source) {
  node.cancellable_in_step = std::max(node.cancellable_in_step, source.cancellable_in_step);
  if (source.status && source.status != node.status) [[unlikely]]
    node.status = either(node.status, source.status);
}

}  // namespace weft::trace
