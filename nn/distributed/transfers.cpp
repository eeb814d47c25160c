#include "nn/distributed/transfers.hpp"

#include <algorithm>
#include <climits>

#include "nn/distributed/world.hpp"

namespace weft::distributed::transfer {
namespace {

// Longer buffers go in several messages.
constexpr size_t kMostBytes = size_t{1} << 30;

constexpr int kShiftTag = 0;
constexpr int kCopyTag = 1;

template <class Send>
void in_parts(size_t bytes, const Send& send) {
  for (size_t start = 0; start < bytes; start += kMostBytes)
    send(start, static_cast<int>(std::min(kMostBytes, bytes - start)));
}

MPI_Datatype summed_type(ScalarType dtype) {
  switch (dtype) {
    case kInt32: return MPI_INT32_T;
    case kInt64: return MPI_INT64_T;
    case kUInt64: return MPI_UINT64_T;
    case kFloat32: return MPI_FLOAT;
    case kFloat64: return MPI_DOUBLE;
    case kComplexFloat: return MPI_C_FLOAT_COMPLEX;
    case kComplexDouble: return MPI_C_DOUBLE_COMPLEX;
    case kBool:
    case kUInt8:
    case kInt8:
    case kInt16:
    case kUInt16:
    case kUInt32:
    case kFloat16:
    case kBFloat16: break;
  }
  fail("MPI cannot sum ", dtype_name(dtype));
}

int64_t row_elements(const Source& buffer) {
  int64_t count = 1;
  for (const int64_t size : buffer.sizes.slice(1)) count *= size;
  return count;
}

class RowType {
 public:
  explicit RowType(const Source& buffer) {
    MPI_Type_contiguous(static_cast<int>(row_elements(buffer) * elementSize(buffer.dtype)), MPI_BYTE, &type_);
    MPI_Type_commit(&type_);
  }
  RowType(const RowType&) = delete;
  RowType& operator=(const RowType&) = delete;
  ~RowType() { MPI_Type_free(&type_); }

  MPI_Datatype get() const { return type_; }

 private:
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
};

struct Pieces {
  explicit Pieces(Counts rows, int64_t scale = 1) {
    int start = 0;
    for (const int64_t count : rows) {
      starts.push_back(start);
      start += counts.emplace_back(static_cast<int>(count * scale));
    }
  }

  std::vector<int> counts;
  std::vector<int> starts;
};

// Only MPI may follow a GPU's pointer, so there the bytes go as a message to this rank.
void copy(std::span<const std::byte> from, const Target& to) {
  if (to.device.is_cpu()) {
    std::ranges::copy(from, to.bytes.begin());
    return;
  }
  const int self = world().rank;
  in_parts(from.size(), [&](size_t start, int bytes) {
    MPI_Sendrecv(from.data() + start, bytes, MPI_BYTE, self, kCopyTag, to.bytes.data() + start, bytes, MPI_BYTE, self,
                 kCopyTag, world().ranks, MPI_STATUS_IGNORE);
  });
}

void clear(const Target& target) {
  if (target.device.is_cpu()) {
    std::ranges::fill(target.bytes, std::byte{0});
  } else {
    copy(std::vector<std::byte>(target.bytes.size()), target);
  }
}

}  // namespace

void check_countable(const Source& like, int64_t rows) {
  WEFT_CHECK(rows <= INT_MAX && row_elements(like) * elementSize(like.dtype) <= INT_MAX, "MPI cannot count more than ",
             INT_MAX, " slices, or bytes in a slice");
}

void sum(const Source& own, const Target& result) {
  in_parts(own.bytes.size(), [&](size_t start, int bytes) {
    MPI_Allreduce(&own.bytes[start], &result.bytes[start], static_cast<int>(bytes / elementSize(own.dtype)),
                  summed_type(own.dtype), MPI_SUM, world().ranks);
  });
}

void broadcast(const Source& own, const Target& result, int root) {
  if (world().rank == root) copy(own.bytes, result);
  in_parts(own.bytes.size(),
           [&](size_t start, int bytes) { MPI_Bcast(&result.bytes[start], bytes, MPI_BYTE, root, world().ranks); });
}

void gather_rows(const Source& own, const Target& whole, Counts counts) {
  if (whole.bytes.empty()) return;
  const RowType row(own);
  const Pieces pieces(counts);
  MPI_Allgatherv(own.bytes.data(), pieces.counts[world().rank], row.get(), whole.bytes.data(), pieces.counts.data(),
                 pieces.starts.data(), row.get(), world().ranks);
}

void sum_and_scatter_rows(const Source& whole, const Target& own, Counts counts) {
  if (whole.bytes.empty()) return;
  const Pieces pieces(counts, row_elements(whole));
  MPI_Datatype type = summed_type(whole.dtype);
  if (!world().is_cuda_aware) {
    MPI_Reduce_scatter(whole.bytes.data(), own.bytes.data(), pieces.counts.data(), type, MPI_SUM, world().ranks);
    return;
  }
  // A CUDA-aware library is surer to cover the plain reduction. Any rank's buffers may be a GPU's, so all go this way.
  for (int root = 0; root < world().size; ++root) {
    MPI_Reduce(whole.bytes.data() + (pieces.starts[root] * elementSize(whole.dtype)), own.bytes.data(),
               pieces.counts[root], type, MPI_SUM, root, world().ranks);
  }
}

void exchange_rows(const Source& sent, Counts sent_counts, const Target& received, Counts received_counts) {
  if (row_elements(sent) == 0) return;
  const RowType row(sent);
  const Pieces out(sent_counts);
  const Pieces in(received_counts);
  MPI_Alltoallv(sent.bytes.data(), out.counts.data(), out.starts.data(), row.get(), received.bytes.data(),
                in.counts.data(), in.starts.data(), row.get(), world().ranks);
}

void shift(const Source& sent, const Target& received, int step, bool is_periodic) {
  const auto neighbour = [&](int other) {
    const int size = world().size;
    if (is_periodic) return (other + size) % size;
    return other >= 0 && other < size ? other : MPI_PROC_NULL;
  };
  const int to = neighbour(world().rank + step);
  const int from = neighbour(world().rank - step);
  if (from == MPI_PROC_NULL) clear(received);
  in_parts(sent.bytes.size(), [&](size_t start, int bytes) {
    MPI_Sendrecv(&sent.bytes[start], bytes, MPI_BYTE, to, kShiftTag, &received.bytes[start], bytes, MPI_BYTE, from,
                 kShiftTag, world().ranks, MPI_STATUS_IGNORE);
  });
}

}  // namespace weft::distributed::transfer
