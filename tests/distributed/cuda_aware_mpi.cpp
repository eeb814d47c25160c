// Makes the MPI at hand CUDA-aware for the mock driver, through MPI's profiling interface. Like a real one, it
// reaches a GPU's memory without waiting for any stream, so a transfer that is begun too soon sends poison.
#include <gtest/gtest.h>
#include <mpi.h>

#include <set>
#include <string>

#include "tests/cuda/mock/state.hpp"

namespace {

std::set<std::string> calls_given_device_memory;

template <class Byte>
Byte* reachable(const char* call, Byte* pointer) {
  const auto address = reinterpret_cast<mock::Address>(pointer);
  const std::optional<int> device = mock::device_holding(address);
  if (!device) return pointer;
  calls_given_device_memory.insert(call);
  // It throws unless the thread has a context.
  EXPECT_EQ(mock::current_device(), *device);
  return mock::bytes_at(*device, address, 0);
}

class EveryTransferIsDirect : public testing::Environment {
  void TearDown() override {
    const std::set<std::string> all{"Allgatherv", "Allreduce", "Alltoallv", "Bcast", "Reduce", "Sendrecv"};
    const bool is_switched_off = mock::setting("WEFT_MPI_CUDA_AWARE") == "0";
    EXPECT_EQ(calls_given_device_memory, is_switched_off ? std::set<std::string>() : all);
  }
};

[[maybe_unused]] const auto* const kRegistered = testing::AddGlobalTestEnvironment(new EveryTransferIsDirect());

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): the names are MPI's.
extern "C" {

int MPIX_Query_cuda_support() { return 1; }

int MPI_Allreduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op op, MPI_Comm ranks) {
  return PMPI_Allreduce(reachable("Allreduce", from), reachable("Allreduce", to), count, type, op, ranks);
}

int MPI_Reduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm ranks) {
  return PMPI_Reduce(reachable("Reduce", from), reachable("Reduce", to), count, type, op, root, ranks);
}

int MPI_Bcast(void* buffer, int count, MPI_Datatype type, int root, MPI_Comm ranks) {
  return PMPI_Bcast(reachable("Bcast", buffer), count, type, root, ranks);
}

int MPI_Allgatherv(const void* from, int count, MPI_Datatype from_type, void* to, const int* counts, const int* starts,
                   MPI_Datatype to_type, MPI_Comm ranks) {
  return PMPI_Allgatherv(reachable("Allgatherv", from), count, from_type, reachable("Allgatherv", to), counts, starts,
                         to_type, ranks);
}

int MPI_Alltoallv(const void* from, const int* from_counts, const int* from_starts, MPI_Datatype from_type, void* to,
                  const int* to_counts, const int* to_starts, MPI_Datatype to_type, MPI_Comm ranks) {
  return PMPI_Alltoallv(reachable("Alltoallv", from), from_counts, from_starts, from_type, reachable("Alltoallv", to),
                        to_counts, to_starts, to_type, ranks);
}

int MPI_Sendrecv(const void* from, int from_count, MPI_Datatype from_type, int receiver, int sent_tag, void* to,
                 int to_count, MPI_Datatype to_type, int sender, int wanted_tag, MPI_Comm ranks, MPI_Status* status) {
  return PMPI_Sendrecv(reachable("Sendrecv", from), from_count, from_type, receiver, sent_tag,
                       reachable("Sendrecv", to), to_count, to_type, sender, wanted_tag, ranks, status);
}
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
