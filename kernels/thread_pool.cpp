#include "kernels/thread_pool.hpp"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>

#include "kernels/processors.hpp"

namespace weft::kernels {
namespace {

// Only callers start threads, so a limit on processes or on addresses is an exception that they can catch.
class ThreadPool {
 public:
  bool submit(std::function<void()> task) {
    const std::scoped_lock lock(mutex_);
    if (std::ssize(tasks_) >= idle_threads_ && threads_ < most_threads_) start_thread();
    if (threads_ == 0) return false;
    tasks_.push_back(std::move(task));
    has_task_.notify_one();
    return true;
  }

 private:
  void start_thread() {
    constexpr std::chrono::seconds kRetryAfter(1);
    const auto now = std::chrono::steady_clock::now();
    if (now < next_try_) return;
    try {
      std::thread([this] { serve(); }).detach();
      ++threads_;
      ++idle_threads_;
    } catch (const std::system_error&) {
      next_try_ = now + kRetryAfter;
    }
  }

  [[noreturn]] void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      has_task_.wait(lock, [&] { return !tasks_.empty(); });
      const std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      --idle_threads_;
      lock.unlock();
      task();
      lock.lock();
      ++idle_threads_;
    }
  }

  std::mutex mutex_;
  std::condition_variable has_task_;
  std::deque<std::function<void()>> tasks_;
  int most_threads_ = static_cast<int>(allowed_processors().size()) - 1;
  int threads_ = 0;
  int idle_threads_ = 0;
  std::chrono::steady_clock::time_point next_try_;
};

}  // namespace

bool run_on_pool(std::function<void()> task) {
  // Never destroyed, since its threads outlive main.
  static auto* const pool = new ThreadPool();
  return pool->submit(std::move(task));
}

}  // namespace weft::kernels
