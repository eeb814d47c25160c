// The job's processes: starting and ending MPI.
#pragma once

#include <mpi.h>

#include <string>
#include <thread>

namespace weft::distributed {

struct World {
  MPI_Comm ranks = MPI_COMM_NULL;  // weft's own, so that its messages never meet the program's.
  int rank = 0;
  int size = 1;
  bool is_cuda_aware = false;   // Every rank's MPI may be handed a GPU's memory.
  std::thread::id sole_caller;  // The only thread that may call MPI, if it grants no more.
};

constexpr const char* kNeedsSerializedThreads =
    "MPI has not granted MPI_THREAD_SERIALIZED, so only the thread that started it may run collectives";

// The first call starts MPI.
const World& world();

// Call after recording a collective. Calls that are pending at exit then run as the rank leaves, where an error in one
// fails the job.
void leave_before_other_exit_work();

// Says why on the standard error, and ends every rank.
[[noreturn]] void end_job(const std::string& reason);

}  // namespace weft::distributed
