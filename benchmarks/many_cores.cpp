// A model of how a step would scale to more cores than the machine has. The step is planned for that many threads, its
// tasks are timed one at a time, and each launch is then dealt out on paper. It knows nothing of memory bandwidth,
// shared caches or the cost of a barrier, so it is an upper bound.
//   weft_many_cores [MODEL ...]
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <queue>

#include "benchmarks/peers/training.hpp"
#include "kernels/threads.hpp"

namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

// Of one step, in seconds.
struct Times {
  double in_tasks = 0;       // On one core.
  double on_all_cores = 0;   // The same, with each task given to the core that is free first.
  double outside_tasks = 0;  // Recording, and launches that use one thread.

  double step() const { return on_all_cores + outside_tasks; }
};

Times time_step(peers::Training& training) {
  Times times;
  const weft::kernels::Scheduler on_paper = [&](int64_t tasks, int workers, const weft::kernels::TaskFunction& run) {
    std::priority_queue free_at{std::greater(), std::vector<double>(workers)};
    double end = 0;
    for (int64_t task = 0; task < tasks; ++task) {
      const Clock::time_point start = Clock::now();
      run(task, 0);
      const double seconds = seconds_since(start);
      times.in_tasks += seconds;
      const double finish = free_at.top() + seconds;
      free_at.pop();
      free_at.push(finish);
      end = std::max(end, finish);
    }
    times.on_all_cores += end;
  };
  weft::kernels::set_scheduler(&on_paper);
  const Clock::time_point start = Clock::now();
  training.step();
  times.outside_tasks = seconds_since(start) - times.in_tasks;
  weft::kernels::set_scheduler(nullptr);
  return times;
}

Times best_times(peers::Training& training, int threads) {
  weft::set_num_threads(threads);
  std::vector<Times> steps(5);
  for (Times& each : steps) each = time_step(training);
  return std::ranges::min(steps, {}, &Times::step);
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<std::string> models(argv + 1, argv + argc);
  if (models.empty()) models = {"gpt2:length=256", "resnet:batch=32"};
  std::puts(
      "| Model | Threads | Work, as a multiple of one thread's | Balance of the tasks | Bound on the speed-up "
      "|\n|---|---|---|---|---|");
  for (const std::string& model : models) {
    peers::Training training(model);
    const double alone = best_times(training, 1).step();
    for (const int threads : {8, 32, 64}) {
      const Times times = best_times(training, threads);
      std::printf("| `%s` | %d | %.2f | %.1f | %.1f |\n", model.c_str(), threads,
                  (times.in_tasks + times.outside_tasks) / alone, times.in_tasks / times.on_all_cores,
                  alone / times.step());
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
  return 1;
}
