#include "kernels/threads.hpp"

#include <pthread.h>

#include <atomic>
#include <cfenv>
#include <chrono>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>

#include "kernels/thread_pool.hpp"
#include "kernels/tuning.hpp"

namespace weft::kernels {
namespace {

using Clock = std::chrono::steady_clock;

// Returns whether `is_done` became true in time. It yields between short spins, so it takes little from a busy machine.
template <class Test>
bool spin_until(const Test& is_done, Clock::duration patience) {
  const auto spin = [&] {
    for (int spins = 0; spins < tuning::kSpinsPerYield; ++spins) {
      if (is_done()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#endif
    }
    return false;
  };
  if (spin()) return true;
  for (const Clock::time_point end = Clock::now() + patience; Clock::now() < end;) {
    std::this_thread::yield();
    if (spin()) return true;
  }
  return false;
}

// One calling thread and its helpers, with work stealing. A helper is a task on the thread pool that serves one
// parallel_for after another, and gives its thread back once it has been idle for a while.
class Team {
 public:
  bool is_busy() const { return job_.load(std::memory_order_relaxed) % 2 == 1; }

  // A team is disbanded when its calling thread exits. Its helpers then leave, and another thread may take it.
  bool take() { return is_disbanded_.exchange(false); }
  void disband() { is_disbanded_ = true; }

  void gather(int workers) {
    while (std::ssize(queues_) < workers) queues_.emplace_back();
    for (int worker = 1; worker < workers; ++worker) request_helper(worker);
  }

  void run(int64_t tasks, int workers, const TaskFunction& function) {
    // A worker starts with the same share every time, and so finds in its cache what it wrote there last.
    for (int worker = 0; worker < workers; ++worker) {
      queues_[worker].next_task.store(tasks * worker / workers, std::memory_order_relaxed);
      queues_[worker].end_task = tasks * (worker + 1) / workers;
    }
    function_ = &function;
    workers_ = workers;
    fegetmode(&float_mode_);
    ++job_;
    work(0);
    ++job_;
    if (!spin_until([&] { return helpers_inside_ == 0; }, tuning::kCallerPatience)) {
      while (const int inside = helpers_inside_) helpers_inside_.wait(inside);
    }
    if (has_failed_.exchange(false, std::memory_order_relaxed)) std::rethrow_exception(std::exchange(failure_, {}));
  }

 private:
  struct alignas(64) TaskQueue {
    std::atomic<int64_t> next_task{0};
    int64_t end_task = 0;
    std::atomic<bool> has_helper{false};
  };

  void request_helper(int worker) {
    TaskQueue& queue = queues_[worker];
    if (queue.has_helper.load(std::memory_order_relaxed)) return;
    queue.has_helper = true;
    try {
      if (!run_on_pool([this, worker, &queue] { help(worker, queue); })) queue.has_helper = false;
    } catch (...) {
      queue.has_helper = false;
      throw;
    }
  }

  void help(int worker, TaskQueue& queue) {
    uint64_t seen = 0;
    Clock::time_point last_work = Clock::now();
    const auto has_news = [&] {
      const uint64_t job = job_;
      return (job % 2 == 1 && std::exchange(seen, job) != job) || is_disbanded_;
    };
    while (Clock::now() - last_work < tuning::kHelperPatience && spin_until(has_news, tuning::kHelperPatience) &&
           !is_disbanded_) {
      // Either the caller sees this helper inside, or the helper sees that the job has closed.
      ++helpers_inside_;
      const bool is_open = job_ == seen;
      const bool is_spare = is_open && worker >= workers_;
      if (is_open && !is_spare) {
        fesetmode(&float_mode_);
        work(worker);
      }
      if (--helpers_inside_ == 0) helpers_inside_.notify_one();
      if (!is_spare) last_work = Clock::now();
    }
    queue.has_helper = false;
  }

  void work(int worker) noexcept {
    try {
      for (int turn = 0; turn < workers_; ++turn) {
        TaskQueue& queue = queues_[(worker + turn) % workers_];
        while (queue.next_task.load(std::memory_order_relaxed) < queue.end_task) {
          if (const int64_t task = queue.next_task++; task < queue.end_task) (*function_)(task, worker);
        }
      }
    } catch (...) {
      if (!has_failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  // Odd while a job is open. Only then may a helper enter, and read the fields that follow.
  alignas(64) std::atomic<uint64_t> job_{0};
  const TaskFunction* function_ = nullptr;
  int workers_ = 0;
  femode_t float_mode_{};  // The caller's rounding and flush-to-zero, or a result would depend on who computed it.
  std::deque<TaskQueue> queues_;
  std::atomic<bool> is_disbanded_{false};
  alignas(64) std::atomic<int> helpers_inside_{0};
  std::atomic<bool> has_failed_{false};
  std::exception_ptr failure_;
};

// A forked child has none of the pool's threads, and may have a lock that one of them held.
bool is_forked_child() {
  static constinit bool is_child = false;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { is_child = true; });
  return is_child;
}

// Teams are never destroyed, since a helper may begin long after its caller has gone. A new thread takes one over.
Team* take_team() {
  struct Teams {
    std::mutex mutex;
    std::deque<Team> all;
  };
  static auto* const teams = new Teams();
  const std::scoped_lock lock(teams->mutex);
  for (Team& team : teams->all) {
    if (team.take()) return &team;
  }
  return &teams->all.emplace_back();
}

// Null once the thread has begun to exit.
Team* own_team() {
  static thread_local constinit bool has_left = false;
  struct Owner {
    ~Owner() {
      has_left = true;
      team->disband();
    }
    Team* team = take_team();
  };
  if (has_left) return nullptr;
  static thread_local const Owner owner;
  return owner.team;
}

// Null if the caller must work alone. A plan may be halfway through its writes, so a lack of memory must not stop it.
Team* gathered_team(int workers) noexcept {
  try {
    Team* const team = workers > 1 && !is_forked_child() ? own_team() : nullptr;
    if (team == nullptr || team->is_busy()) return nullptr;
    team->gather(workers);
    return team;
  } catch (const std::exception&) {
    return nullptr;
  }
}

thread_local constinit const Scheduler* own_scheduler = nullptr;
thread_local constinit bool is_in_scheduler = false;

}  // namespace

void set_scheduler(const Scheduler* scheduler) {
  own_scheduler = scheduler;
  is_in_scheduler = false;
}

void parallel_for(int64_t tasks, int workers, const TaskFunction& run) {
  if (own_scheduler != nullptr) [[unlikely]] {
    if (!std::exchange(is_in_scheduler, true)) {
      (*own_scheduler)(tasks, workers, run);
      is_in_scheduler = false;
      return;
    }
    workers = 1;
  }
  if (Team* const team = gathered_team(workers)) return team->run(tasks, workers, run);
  for (int64_t task = 0; task < tasks; ++task) run(task, 0);
}

}  // namespace weft::kernels
