// The threads behind a data loader.
#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <memory>

#include "weft/tensor.hpp"

namespace weft::data {

/// What a loader throws, on the thread that iterates it, when one of its workers has thrown.
class WorkerException : public Error {
 public:
  explicit WorkerException(std::exception_ptr original);

  std::exception_ptr original_exception;
};

namespace detail {

/// A thread pool with a single owner thread. Each job runs with the owner's mode and default device.
class Workers {
 public:
  /// It is given the number of the worker that runs it.
  using Job = std::function<std::shared_ptr<void>(size_t worker)>;

  explicit Workers(size_t count);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  /// Waits for the jobs that have started, and drops the rest.
  ~Workers();

  void submit(Job job);
  /// Jobs whose results have not been taken.
  size_t outstanding() const;
  /// The result of the oldest of them, or if they need not be `in_order`, of any. One must be outstanding.
  std::shared_ptr<void> take(bool in_order, optional<std::chrono::milliseconds> timeout);
  /// Forgets them all, without waiting. In a forked child, it starts new workers.
  void abandon();

 private:
  class Pool;
  std::unique_ptr<Pool> pool_;
};

}  // namespace detail
}  // namespace weft::data
