// The process's helper threads. They start when first needed, and sleep between tasks.
#pragma once

#include <functional>

namespace weft::kernels {

// Queues a task that throws nothing. The pool has at most one thread for each other processor, and makes do with fewer
// if the system refuses more. Returns false, and queues nothing, if it has none.
bool run_on_pool(std::function<void()> task);

}  // namespace weft::kernels
