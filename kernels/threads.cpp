#include "kernels/threads.hpp"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <atomic>
#include <vector>

namespace weft::kernels {
namespace {

// One worker's share, on a cache line of its own.
struct alignas(64) Share {
  std::atomic<int64_t> next{0};
  int64_t end = 0;
};

}  // namespace

int hardware_threads() { return tbb::info::default_concurrency(); }

void parallel_for(int64_t tasks, int workers, const std::function<void(int64_t task, int worker)>& run) {
  // A worker starts with the same share every time, and so finds in its cache what it wrote there last.
  std::vector<Share> shares(workers);
  for (int worker = 0; worker < workers; ++worker) {
    shares[worker].next.store(tasks * worker / workers, std::memory_order_relaxed);
    shares[worker].end = tasks * (worker + 1) / workers;
  }
  const auto work = [&](int worker) {
    for (int turn = 0; turn < workers; ++turn) {
      Share& share = shares[(worker + turn) % workers];
      for (int64_t task = share.next++; task < share.end; task = share.next++) run(task, worker);
    }
  };

  // Isolation keeps the waiting caller from picking up the user's own TBB tasks, which might call weft again.
  tbb::this_task_arena::isolate([&] {
    tbb::task_group helpers;
    for (int worker = 1; worker < workers; ++worker) helpers.run([&work, worker] { work(worker); });
    helpers.run_and_wait([&work] { work(0); });
  });
}

}  // namespace weft::kernels
