// The job's processes: starting and ending MPI, and making sure that they agree.
#pragma once

#include <mpi.h>

#include <string>

namespace weft::distributed {

struct World {
  MPI_Comm ranks = MPI_COMM_NULL;  // weft's own, so that its messages never meet the program's.
  int rank = 0;
  int size = 1;
  bool is_cuda_aware = false;  // Every rank's MPI may be handed a GPU's memory.
};

// The first call starts MPI.
const World& world();

// Call after recording a collective. Calls that are pending at exit then run as the rank leaves, where a fault in one
// fails the job.
void leave_before_other_exit_work();

// What one rank is about to do.
struct Intent {
  std::string call;    // All that the ranks must have in common.
  int64_t number = 0;  // Among this rank's calls.
  std::string fault;   // Why it cannot, if it cannot.
};

// Every rank comes here before each transfer. Unless their intents are equal and have no fault, they all throw the same
// error. So no rank enters a transfer that another will not.
void agree_on(const Intent& intent);

}  // namespace weft::distributed
