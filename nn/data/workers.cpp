#include "weft/data/workers.hpp"

#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "weft/execution.hpp"

namespace weft::data {
namespace {

std::string message_of(const std::exception_ptr& exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "something that is not a std::exception";
  }
}

// The object stays reachable, so that leak checkers pass it.
template <class T>
void keep_for_good(std::unique_ptr<T> object) {
  static auto* const kept = new std::vector<std::unique_ptr<T>>();
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  kept->push_back(std::move(object));
}

}  // namespace

WorkerException::WorkerException(std::exception_ptr original)
    : Error("DataLoader: a worker threw: " + message_of(original)), original_exception(std::move(original)) {}

namespace detail {

class Workers::Pool {
 public:
  explicit Pool(size_t count) {
    threads_.reserve(count);
    for (size_t worker = 0; worker < count; ++worker)
      threads_.emplace_back([this, worker](const std::stop_token& stop) { work(worker, stop); });
  }

  size_t size() const { return threads_.size(); }

  // A forked child has none of the threads. It cannot join them, nor destroy what they were waiting on.
  bool is_inherited() const { return !threads_.empty() && getpid() != process_; }

  void check_not_inherited() const {
    WEFT_CHECK(!is_inherited(),
               "DataLoader: a pass that began before fork() cannot go on in the child; begin a new one");
  }

  void submit(Job job) {
    const auto task = std::make_shared<Task>();
    task->job = std::move(job);
    const std::scoped_lock lock(mutex_);
    outstanding_.push_back(task);
    waiting_.push_back(task);
    has_work_.notify_one();
  }

  size_t outstanding() const { return outstanding_.size(); }

  std::shared_ptr<void> take(bool in_order, optional<std::chrono::milliseconds> timeout) {
    auto done = outstanding_.end();
    const auto is_ready = [&] {
      const auto end = in_order ? outstanding_.begin() + 1 : outstanding_.end();
      done = std::find_if(outstanding_.begin(), end, [](const auto& task) { return task->is_done; });
      return done != end;
    };
    std::unique_lock lock(mutex_);
    if (timeout) {
      WEFT_CHECK(has_result_.wait_for(lock, *timeout, is_ready), "DataLoader: no batch came within the timeout of ",
                 timeout->count(), " ms");
    } else {
      has_result_.wait(lock, is_ready);
    }
    const std::shared_ptr<Task> task = *done;
    outstanding_.erase(done);
    if (task->exception) throw WorkerException(task->exception);
    return std::move(task->result);
  }

  void abandon() {
    const std::scoped_lock lock(mutex_);
    waiting_.clear();
    outstanding_.clear();
  }

 private:
  struct Task {
    Job job;
    Mode mode = current_mode();
    Device device = default_device();
    bool is_done = false;
    std::shared_ptr<void> result;
    std::exception_ptr exception;
  };

  void work(size_t worker, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (has_work_.wait(lock, stop, [&] { return !waiting_.empty(); })) {
      const std::shared_ptr<Task> task = waiting_.front();
      waiting_.pop_front();
      lock.unlock();
      try {
        const ModeGuard mode(task->mode);
        const DefaultDeviceGuard device(task->device);
        task->result = task->job(worker);
      } catch (...) {
        task->exception = std::current_exception();
      }
      lock.lock();
      task->is_done = true;
      has_result_.notify_one();
    }
  }

  pid_t process_ = getpid();
  std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::condition_variable has_result_;
  std::deque<std::shared_ptr<Task>> waiting_;
  std::deque<std::shared_ptr<Task>> outstanding_;  // Only the owner's thread touches this.
  std::vector<std::jthread> threads_;              // Last, so that they are joined first.
};

Workers::Workers(size_t count) {
  constexpr size_t kMostWorkers = 1 << 16;
  WEFT_CHECK(count <= kMostWorkers, "DataLoader: cannot have ", static_cast<int64_t>(count), " workers");
  pool_ = std::make_unique<Pool>(count);
}

Workers::~Workers() {
  if (pool_->is_inherited()) {
    keep_for_good(std::move(pool_));
  } else {
    pool_->abandon();
  }
}

void Workers::submit(Job job) {
  pool_->check_not_inherited();
  pool_->submit(std::move(job));
}

size_t Workers::outstanding() const { return pool_->outstanding(); }

void Workers::abandon() {
  if (pool_->is_inherited()) {
    auto fresh = std::make_unique<Pool>(pool_->size());
    keep_for_good(std::exchange(pool_, std::move(fresh)));
  }
  pool_->abandon();
}

std::shared_ptr<void> Workers::take(bool in_order, optional<std::chrono::milliseconds> timeout) {
  pool_->check_not_inherited();
  return pool_->take(in_order, timeout);
}

}  // namespace detail
}  // namespace weft::data
