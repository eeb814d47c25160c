// A model of how a step would scale to more cores than the machine has. The step is planned for that many threads, its
// tasks are timed one at a time, and each launch is then dealt out on paper. It knows nothing of memory bandwidth,
// shared caches or the cost of a barrier, so it is an upper bound.
//   weft_many_cores [MODEL ...]
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <limits>
#include <numeric>
#include <queue>
#include <utility>

#include "benchmarks/peers/training.hpp"
#include "kernels/threads.hpp"

namespace {

using Clock = std::chrono::steady_clock;

constexpr int kSteps = 6;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

// The seconds that each task of a parallel region takes.
struct Region {
  int workers = 0;
  std::vector<double> tasks;

  // As in kernels/threads.cpp: a worker takes its own share of the tasks in order, and then steals from the next.
  double on_all_cores() const {
    const auto share_start = [&](int64_t worker) { return std::ssize(tasks) * worker / workers; };
    std::vector<int64_t> next_task;
    std::priority_queue<std::pair<double, int>, std::vector<std::pair<double, int>>, std::greater<>> free_at;
    for (int worker = 0; worker < workers; ++worker) {
      next_task.push_back(share_start(worker));
      free_at.emplace(0, worker);
    }
    double end = 0;
    for (size_t left = tasks.size(); left > 0; --left) {
      const auto [now, worker] = free_at.top();
      free_at.pop();
      int owner = worker;
      while (next_task[owner] == share_start(owner + 1)) owner = (owner + 1) % workers;
      const double finish = now + tasks[next_task[owner]++];
      free_at.emplace(finish, worker);
      end = std::max(end, finish);
    }
    return end;
  }
};

// Of one step, in seconds.
struct Times {
  std::vector<Region> regions;
  double outside_tasks = 0;  // Recording, and launches that use one thread.

  double in_tasks() const {
    double sum = 0;
    for (const Region& region : regions) sum = std::accumulate(region.tasks.begin(), region.tasks.end(), sum);
    return sum;
  }
  double on_all_cores() const {
    double sum = 0;
    for (const Region& region : regions) sum += region.on_all_cores();
    return sum;
  }
  double step() const { return on_all_cores() + outside_tasks; }
};

Times time_step(peers::Training& training) {
  Times times;
  const weft::kernels::Scheduler in_turn = [&](int64_t tasks, int workers, const weft::kernels::TaskFunction& run) {
    Region& region = times.regions.emplace_back(Region{.workers = workers, .tasks = std::vector<double>(tasks)});
    Clock::time_point start = Clock::now();
    for (int64_t task = 0; task < tasks; ++task) {
      run(task, 0);
      const Clock::time_point end = Clock::now();
      region.tasks[task] = std::chrono::duration<double>(end - std::exchange(start, end)).count();
    }
  };
  weft::kernels::set_scheduler(&in_turn);
  const Clock::time_point start = Clock::now();
  training.step();
  times.outside_tasks = seconds_since(start) - times.in_tasks();
  weft::kernels::set_scheduler(nullptr);
  return times;
}

// Each task gets its least time in several steps. Otherwise one interrupt would hold up all the cores of its region.
Times best_times(peers::Training& training, int threads) {
  weft::set_num_threads(threads);
  const auto task_count = [](const Region& region) { return region.tasks.size(); };
  Times best = time_step(training);
  for (int step = 1; step < kSteps; ++step) {
    Times times = time_step(training);
    // The first steps may have other plans.
    if (std::ranges::equal(times.regions, best.regions, {}, task_count, task_count)) {
      times.outside_tasks = std::min(times.outside_tasks, best.outside_tasks);
      for (size_t i = 0; i < times.regions.size(); ++i) {
        std::vector<double>& tasks = times.regions[i].tasks;
        std::ranges::transform(tasks, best.regions[i].tasks, tasks.begin(), std::ranges::min);
      }
    }
    best = std::move(times);
  }
  return best;
}

// In processor time. A step is too long to escape other processes, and their time would flatter the bound.
double seconds_on_one_thread(peers::Training& training) {
  weft::set_num_threads(1);
  std::clock_t least = std::numeric_limits<std::clock_t>::max();
  for (int step = 0; step < kSteps; ++step) {
    const std::clock_t start = std::clock();
    training.step();
    least = std::min(least, std::clock() - start);
  }
  return static_cast<double>(least) / CLOCKS_PER_SEC;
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
    const double alone = seconds_on_one_thread(training);
    for (const int threads : {8, 32, 64}) {
      const Times times = best_times(training, threads);
      std::printf("| `%s` | %d | %.2f | %.1f | %.1f |\n", model.c_str(), threads,
                  (times.in_tasks() + times.outside_tasks) / alone, times.in_tasks() / times.on_all_cores(),
                  alone / times.step());
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
  return 1;
}
