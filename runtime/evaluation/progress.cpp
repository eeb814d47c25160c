#include "runtime/evaluation/progress.hpp"

#include "weft/autograd.hpp"
#include "weft/progress.hpp"

namespace weft {
namespace {

thread_local constinit detail::Progress counts;
thread_local constinit int64_t passes = 0;
thread_local constinit bool has_had_backward_pass = false;  // Since the last error or end of a step.

void count_error(bool may_precede_backward_pass) {
  ++counts.errors;
  // Outside grad mode it is a metric or an evaluation that has failed.
  if (may_precede_backward_pass && GradMode::is_enabled()) ++counts.attempts;
  has_had_backward_pass = false;
}

}  // namespace

detail::Progress detail::progress() { return counts; }

namespace runtime {

void count_backward_pass() {
  ++passes;
  ++counts.attempts;
  has_had_backward_pass = true;
}

int64_t backward_passes() { return passes; }

void count_end_of_step() { has_had_backward_pass = false; }

void count_error_at_call() { count_error(true); }

void count_deferred_error() { count_error(!has_had_backward_pass); }

}  // namespace runtime
}  // namespace weft
