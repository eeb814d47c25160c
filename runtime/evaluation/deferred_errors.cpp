#include "runtime/evaluation/deferred_errors.hpp"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cstring>
#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "kernels/cuda/stream.hpp"
#include "kernels/memory.hpp"
#include "runtime/evaluation/progress.hpp"
#include "runtime/evaluation/sizes.hpp"
#include "trace/builders.hpp"
#include "trace/immortal.hpp"

namespace weft::runtime {
namespace {

using trace::DeviceId;
using trace::ScalarOp;
using trace::Status;
using trace::Value;

// A poisoned tensor may be read at any time, so messages outlive their reports.
constexpr size_t kMostMessages = 4096;

struct Assertion {
  Value code;
  Value offender;
  ErrorMessage message;
};

struct Failure {
  std::string message;
  int64_t last_throw = 0;  // Its number, from 1.
};

enum class Listing : uint8_t { checks, cancellations };

constinit std::atomic<int64_t> throws{0};

// Checks of one thread on one device. They share one code, so checks that pass cost one word from the GPU in all.
struct CheckList {
  std::thread::id thread;  // Empty once the thread exits. Any thread then reports its checks.
  DeviceId device = trace::kHost;
  Listing kind = Listing::checks;
  int64_t earlier_throws = throws;
  uint32_t step = 0;
  Status status{};
  std::vector<int64_t> assertions{};
  std::shared_ptr<const kernels::cuda::StagedCopy> download{};

  bool is_own() const { return thread == std::this_thread::get_id() || thread == std::thread::id(); }
  bool is_current() const { return step == step_number() && (kind == Listing::checks || earlier_throws == throws); }
  bool has_code() const { return device == trace::kHost ? is_ready(status->code) : download != nullptr; }
  bool has_code_arrived() const { return has_code() && (!download || download->done.has_passed()); }
  int64_t code() const {
    return *reinterpret_cast<const int64_t*>(download ? download->pinned.get() : status->code.node().data.get());
  }
};

struct Registry {
  std::mutex mutex;
  std::list<CheckList> lists;          // Oldest first.
  std::atomic<bool> has_lists{false};  // So that a program with no deferred check takes no lock.
  std::map<int64_t, Assertion> assertions;
  std::map<int64_t, Failure> failures;

  void drop_assertions(const CheckList& list) {
    for (const int64_t id : list.assertions) assertions.erase(id);
  }

  template <class Predicate>
  std::list<CheckList> take_own_lists(const Predicate& is_taken) {
    std::list<CheckList> taken;
    const std::scoped_lock lock(mutex);
    for (auto list = lists.begin(); list != lists.end();) {
      const auto each = list++;
      if (each->is_own() && is_taken(*each)) taken.splice(taken.end(), lists, each);
    }
    has_lists = !lists.empty();
    return taken;
  }

  void add_failure(int64_t id, std::string message) {
    const std::scoped_lock lock(mutex);
    if (failures.size() == kMostMessages) failures.erase(failures.begin());
    failures.try_emplace(id, Failure{.message = std::move(message)});
  }
};

Registry& registry() { return trace::immortal<Registry>(); }

thread_local constinit uint32_t own_step = 0;

void leave_lists_at_thread_exit() {
  struct Leaver {
    ~Leaver() {
      const std::scoped_lock lock(registry().mutex);
      for (CheckList& list : registry().lists) {
        if (list.is_own()) list.thread = {};
      }
    }
  };
  static thread_local const Leaver leaver;
}

// These two need the registry's lock.

CheckList* find_open_list(DeviceId device, Listing kind) {
  const auto found = std::ranges::find_if(registry().lists, [&](const CheckList& list) {
    return list.thread == std::this_thread::get_id() && list.device == device && list.kind == kind &&
           list.is_current() && !is_ready(list.status->code);
  });
  return found != registry().lists.end() ? &*found : nullptr;
}

CheckList& add_to_list(const Status& status, Listing kind) {
  // A code that is ready has a list of its own, so that reporting it needs no further plan.
  if (CheckList* const open =
          is_ready(status->code) ? nullptr : find_open_list(evaluation_device(status->code), kind)) {
    if (Status joint = either(open->status, status)) open->status = std::move(joint);
    return *open;
  }
  leave_lists_at_thread_exit();
  registry().has_lists = true;
  return registry().lists.emplace_back(CheckList{.thread = std::this_thread::get_id(),
                                                 .device = evaluation_device(status->code),
                                                 .kind = kind,
                                                 .step = step_number(),
                                                 .status = status});
}

std::optional<Assertion> find_assertion(int64_t id) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().assertions.find(id);
  return found != registry().assertions.end() ? std::optional(found->second) : std::nullopt;
}

// The ids of the errors in a list whose code has arrived, in the order of their calls.
std::vector<int64_t> errors_in(const CheckList& list) {
  std::vector<int64_t> ids;
  if (list.code() == 0) return ids;
  for (const int64_t id : list.assertions) {
    const std::optional<Assertion> assertion = find_assertion(id);
    if (!assertion || element_of(assertion->code, 0) == 0) continue;
    registry().add_failure(id, error_message(id));
    ids.push_back(id);
  }
  if (std::ranges::find(ids, list.code()) == ids.end()) ids.push_back(list.code());
  return ids;
}

}  // namespace

std::string ErrorMessage::with(int64_t offender) const {
  std::string filled = boost::replace_all_copy(std::string(text), "{0}", std::to_string(offender));
  for (size_t i = 0; i < numbers.size(); ++i)
    boost::replace_all(filled, str('{', i + 1, '}'), std::to_string(value_without_specializing(numbers[i])));
  return str(op, ": ", filled);
}

Status record_assertion(const Value& is_bad, const Value& offender, ErrorMessage message) {
  const int64_t id = trace::new_check_id();
  const Status earlier = has_passed(is_bad.node().status) ? nullptr : is_bad.node().status;
  const Value zero = trace::constant(kInt64, 0);
  Value code = pointwise(ScalarOp::select, is_bad, trace::scalar(kInt64, static_cast<uint64_t>(id)), zero);
  // A check on poisoned values reports nothing, since the earlier error is the cause.
  if (earlier) code = pointwise(ScalarOp::select, has_failed(earlier), zero, code);
  const Status own = status_of_check(id, placed(std::move(code), trace::kHost));
  {
    const std::scoped_lock lock(registry().mutex);
    add_to_list(own, Listing::checks).assertions.push_back(id);
    registry().assertions.emplace(id,
                                  Assertion{.code = own->code, .offender = offender, .message = std::move(message)});
  }
  return either(earlier, own);
}

Value ready_error_code(int64_t id) {
  trace::Data data = kernels::allocate(sizeof id);
  std::memcpy(data.get(), &id, sizeof id);
  return trace::input(kInt64, {}, std::move(data));
}

Status failed_status(int64_t id, std::string message, DeviceId device) {
  registry().add_failure(id, std::move(message));
  if (device == trace::kHost) return status_of_check(id, ready_error_code(id));
  return status_of_check(id, placed(trace::scalar(kInt64, static_cast<uint64_t>(id)), device));
}

std::string error_message(int64_t id) {
  if (const std::optional<Assertion> open = find_assertion(id))
    return open->message.with(element_of(open->offender, 0));
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().failures.find(id);
  return found != registry().failures.end() ? found->second.message
                                            : "this tensor depends on an op that failed earlier";
}

void report_at_next_read(const Status& status) {
  if (has_passed(status)) return;
  const std::scoped_lock lock(registry().mutex);
  add_to_list(status, Listing::checks);
}

void report_cancellation(const Status& status) {
  if (has_passed(status)) return;
  const std::scoped_lock lock(registry().mutex);
  const auto has_it = [&](const CheckList& list) { return list.is_current() && covers(list.status, status); };
  if (std::ranges::none_of(registry().lists, has_it)) add_to_list(status, Listing::cancellations);
}

Status unreported_errors(DeviceId device) {
  Status status;
  const std::scoped_lock lock(registry().mutex);
  for (const CheckList& list : registry().lists) {
    if (list.step == step_number() && list.device == device && list.kind == Listing::checks)
      status = either(status, list.status);
  }
  return status;
}

int64_t deferred_throws() { return throws; }

uint32_t step_number() {
  static constinit std::atomic<uint32_t> last_step{0};
  if (own_step == 0) own_step = ++last_step;
  return own_step;
}

void start_next_step() { own_step = 0; }

void append_error_codes(std::vector<Value>& roots, ReadDevice device) {
  if (!registry().has_lists) return;
  const std::scoped_lock lock(registry().mutex);
  for (const CheckList& list : registry().lists) {
    const bool is_due = !device || list.device == device;
    if (list.is_own() && is_due && !is_ready(list.status->code)) roots.push_back(list.status->code);
  }
}

void fetch_error_codes() {
  if (!registry().has_lists) return;
  const std::scoped_lock lock(registry().mutex);
  registry().lists.remove_if([](CheckList& list) {
    if (!list.is_own()) return false;
    if (list.device != trace::kHost && !list.download && is_ready(list.status->code)) {
      const kernels::cuda::Address code = kernels::cuda::address_of(list.status->code.node().data.get());
      list.download = kernels::cuda::Stream(list.device).read_back(code, sizeof(int64_t));
    }
    const bool has_passed = list.has_code_arrived() && list.code() == 0;
    if (has_passed) registry().drop_assertions(list);
    return has_passed;
  });
  registry().has_lists = !registry().lists.empty();
}

void throw_deferred_errors(ReadDevice device) {
  if (!registry().has_lists) return;
  const std::list<CheckList> lists = registry().take_own_lists(
      [&](const CheckList& list) { return list.device == device ? list.has_code() : list.has_code_arrived(); });
  std::vector<int64_t> errors;
  for (const CheckList& list : lists) {
    if (!list.has_code_arrived()) list.download->done.wait();
    const std::vector<int64_t> ids = errors_in(list);
    const std::scoped_lock lock(registry().mutex);
    registry().drop_assertions(list);
    for (const int64_t id : ids) {
      const auto failure = registry().failures.find(id);
      const bool is_known = failure != registry().failures.end();
      if (list.kind == Listing::cancellations && is_known && failure->second.last_throw > list.earlier_throws) continue;
      if (is_known) failure->second.last_throw = throws + 1;
      if (std::ranges::find(errors, id) == errors.end()) errors.push_back(id);
    }
  }
  if (errors.empty()) return;
  ++throws;
  count_deferred_error();
  const size_t others = errors.size() - 1;
  fail(error_message(errors.front()),
       others == 0 ? "" : str(" (and ", others, " more deferred error", others == 1 ? ")" : "s)"));
}

void forget_checks_unless(const std::function<bool(const Value& code)>& can_compute) {
  std::vector<Value> codes;
  append_error_codes(codes, std::nullopt);
  if (std::ranges::all_of(codes, can_compute)) return;
  for (const CheckList& list :
       registry().take_own_lists([](const CheckList& each) { return !is_ready(each.status->code); })) {
    for (const int64_t id : list.assertions) {
      const std::optional<Assertion> assertion = find_assertion(id);
      const bool is_kept = assertion && can_compute(assertion->code);
      const std::scoped_lock lock(registry().mutex);
      if (is_kept) {
        add_to_list(status_of_check(id, assertion->code), Listing::checks).assertions.push_back(id);
      } else {
        registry().assertions.erase(id);
      }
    }
  }
}

}  // namespace weft::runtime
