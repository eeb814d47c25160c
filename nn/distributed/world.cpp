#include "nn/distributed/world.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <iostream>

#include "nn/distributed/collective.hpp"
#include "weft/distributed/collectives.hpp"
#include "weft/execution.hpp"
#include "weft/serialize/archive.hpp"

#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

namespace weft::distributed {
namespace {

pid_t starter = 0;  // The process that started MPI. Its forked children must not finalize it.

// Sets the thread count to this rank's share of its cores. A core that n ranks may run on counts as 1/n.
void share_cores(MPI_Comm ranks) {
  cpu_set_t own;
  CPU_ZERO(&own);
  sched_getaffinity(0, sizeof own, &own);
  std::array<int, CPU_SETSIZE> users{};
  for (size_t core = 0; core < users.size(); ++core) users[core] = CPU_ISSET(core, &own) ? 1 : 0;
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Allreduce(MPI_IN_PLACE, users.data(), users.size(), MPI_INT, MPI_SUM, machine);
  MPI_Comm_free(&machine);

  double cores = 1e-6;  // So that rounding loses none.
  for (size_t core = 0; core < users.size(); ++core) cores += CPU_ISSET(core, &own) ? 1.0 / users[core] : 0;
  if (std::getenv("WEFT_NUM_THREADS") == nullptr)
    set_num_threads(std::clamp(static_cast<int>(cores), 1, get_num_threads()));
}

// MPI calls this as it begins to finalize. A rank that leaves while others go on ends the job, rather than let them
// wait.
int leave(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*state*/) {
  try {
    meet("the end of the program");
  } catch (const std::exception& error) {
    end_job(error.what());
  }
  return MPI_SUCCESS;
}

void finalize() {
  int has_ended = 0;
  MPI_Finalized(&has_ended);
  if (has_ended == 0 && getpid() == starter) MPI_Finalize();
}

void start_mpi() {
  // A rank that spun as it waited would take the core from the one that it waits for.
  setenv("OMPI_MCA_mpi_yield_when_idle", "1", /*replace=*/0);
  // Ordered ops run one at a time, on whichever thread needs them.
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  starter = getpid();
  WEFT_CHECK(std::atexit(finalize) == 0, "distributed: cannot register with atexit");
}

bool mpi_says_it_is_cuda_aware() {
#ifdef MPIX_CUDA_AWARE_SUPPORT
  return MPIX_Query_cuda_support() == 1;
#else
  return false;
#endif
}

optional<bool> cuda_awareness_from_environment() {
  const char* const value = std::getenv("WEFT_MPI_CUDA_AWARE");
  const std::string_view text = value != nullptr ? value : "";
  WEFT_CHECK(text.empty() || text == "0" || text == "1", "WEFT_MPI_CUDA_AWARE: '", text, "' is neither 0 nor 1");
  return text.empty() ? nullopt : optional(text == "1");
}

// MPI may grant less than was asked, and a program that starts it may have asked for less.
std::thread::id find_sole_caller() {
  int level = 0;
  MPI_Query_thread(&level);
  if (level >= MPI_THREAD_SERIALIZED) return {};
  int is_main = 0;
  MPI_Is_thread_main(&is_main);
  WEFT_CHECK(is_main != 0, "distributed: ", kNeedsSerializedThreads);
  return std::this_thread::get_id();
}

World join() {
  const optional<bool> is_cuda_aware = cuda_awareness_from_environment();
  int has_started = 0;
  MPI_Initialized(&has_started);
  if (has_started == 0) start_mpi();
  World joined;
  joined.sole_caller = find_sole_caller();
  MPI_Comm_dup(MPI_COMM_WORLD, &joined.ranks);
  MPI_Comm_set_errhandler(joined.ranks, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(joined.ranks, &joined.rank);
  MPI_Comm_size(joined.ranks, &joined.size);
  int are_all_aware = is_cuda_aware.value_or(mpi_says_it_is_cuda_aware()) ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &are_all_aware, 1, MPI_INT, MPI_MIN, joined.ranks);
  joined.is_cuda_aware = are_all_aware != 0;
  share_cores(joined.ranks);
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, leave, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  return joined;
}

// The files that distributed::save() writes have parts for each rank, and a program may load one before any other call.
[[maybe_unused]] const bool has_told_archives = [] {
  serialize::detail::find_rank = [] { return serialize::detail::Rank{.number = rank(), .count = world_size()}; };
  return true;
}();

}  // namespace

const World& world() {
  static const World joined = join();
  return joined;
}

void leave_before_other_exit_work() { [[maybe_unused]] static const int registered = std::atexit(finalize); }

int rank() { return world().rank; }
int world_size() { return world().size; }

void end_job(const std::string& reason) {
  std::cerr << str("weft: rank ", world().rank, " ends the job: ", reason, '\n');
  MPI_Abort(MPI_COMM_WORLD, 1);
  std::abort();
}

}  // namespace weft::distributed
