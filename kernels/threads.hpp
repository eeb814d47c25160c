// Runs independent tasks on the caller and the thread pool.
#pragma once

#include <cstdint>
#include <functional>

namespace weft::kernels {

using TaskFunction = std::function<void(int64_t task, int worker)>;

// Calls run(task, worker) once for each task in [0, tasks), and returns when all are done. No two calls at one
// time have the same worker, which is in [0, workers). The caller works too, and never waits for a thread that has
// not begun, so a busy machine costs little more than running serially. If a task throws, so does this, and other tasks
// may not have run. Nothing else makes it throw. A call from inside one of the caller's own tasks is serial.
void parallel_for(int64_t tasks, int workers, const TaskFunction& run);

// For tools that time tasks. While one is set, it runs this thread's parallel_for calls, but for those inside a task.
using Scheduler = std::function<void(int64_t tasks, int workers, const TaskFunction& run)>;
void set_scheduler(const Scheduler* scheduler);

}  // namespace weft::kernels
