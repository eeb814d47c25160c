// The dim to split or gather is first moved to the front, as a view. Each piece is then a contiguous range of rows, so
// the kernel that computes the tensor writes straight into the send buffer.
#include "weft/distributed/collectives.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <numeric>

#include "nn/distributed/collective.hpp"
#include "nn/distributed/transfers.hpp"
#include "weft/core.hpp"

namespace weft::distributed {
namespace {

using Tensors = std::vector<Tensor>;
using transfer::Counts;
using transfer::Source;

// ---- Shapes, and how they are described ----

int64_t existing_dim(const char* op, int64_t dim, const Tensor& tensor) {
  WEFT_CHECK(dim >= -tensor.dim() && dim < tensor.dim(), op, ": a tensor of rank ", tensor.dim(), " has no dim ", dim);
  return dim < 0 ? dim + tensor.dim() : dim;
}

// Only the first size may stay lazy.
TensorSpec with_rows(const Tensor& like, const SymInt& rows) {
  TensorSpec spec{.sizes = {0}, .dtype = like.dtype(), .rows = rows};
  for (int64_t dim = 1; dim < like.dim(); ++dim) spec.sizes.push_back(like.size(dim));
  return spec;
}

TensorSpec spec_of(const Tensor& tensor) {
  return tensor.dim() == 0 ? TensorSpec{.sizes = {}, .dtype = tensor.dtype()} : with_rows(tensor, tensor.sym_size(0));
}

TensorSpec a_count_for_each_rank() { return {.sizes = {world_size()}, .dtype = kInt64, .is_on_host = true}; }

std::string describe_whole(const Source& buffer) { return str(" of ", dtype_name(buffer.dtype), buffer.sizes); }

// In the caller's order of dims, with `rows` for the size of `dim`.
std::string describe_rows(const Source& buffer, int64_t dim, const std::string& rows = "*") {
  std::vector<std::string> sizes;
  for (const int64_t size : buffer.sizes.slice(1)) sizes.push_back(std::to_string(size));
  sizes.insert(sizes.begin() + dim, rows);
  return str(" of ", dtype_name(buffer.dtype), ArrayRef<std::string>(sizes), " along dim ", dim);
}

IntArrayRef list_of(Counts counts) { return {counts.data(), counts.size()}; }
int64_t total_of(Counts counts) { return std::reduce(counts.begin(), counts.end(), int64_t{0}); }

void check_split(Counts counts, int64_t rows) {
  const auto fits = [&](int64_t count) { return count >= 0 && count <= rows; };
  WEFT_CHECK(std::ranges::all_of(counts, fits) && total_of(counts) == rows, "the sizes ", list_of(counts),
             " do not add up to ", rows);
}

// A size hint, which affects only speed.
int64_t rows_hint(const Tensor& tensor) {
  constexpr int64_t kManyRows = 1024;
  return tensor.sym_size(0).maybe_as_int().value_or(kManyRows);
}

// A dtype that MPI sums correctly. It has no 16-bit floats, and Open MPI 4.1 saturates some 8- and 16-bit integers but
// wraps others. Bools are counted.
ScalarType summed_dtype(ScalarType dtype) {
  if (dtype == kBool) return kInt64;
  if (elementSize(dtype) > 2) return dtype;
  return isFloatingType(dtype) ? kFloat32 : kInt32;
}

template <class Sum>
Tensor summed_widely(const Tensor& tensor, const Sum& sum) {
  const Tensor total = sum(tensor.to(summed_dtype(tensor.dtype())));
  return tensor.dtype() == kBool ? total : total.to(tensor.dtype());
}

// ---- Sums ----

Tensor sum_over_ranks(const Tensor& tensor, Purpose purpose = Purpose::transfer) {
  const Collective sum{.name = purpose == Purpose::averaging ? "average_gradients" : "all_reduce",
                       .outputs = {spec_of(tensor)},
                       .describe = [](InputBuffers in) { return describe_whole(in[0]); },
                       .transfer = [](InputBuffers in, OutputBuffers out) { transfer::sum(in[0], out[0]); },
                       .gradient = [](TensorList gradients) { return Tensors{sum_over_ranks(gradients[0])}; },
                       .purpose = purpose};
  return sum({tensor})[0];
}

Tensor mean_over_ranks(const Tensor& tensor, Purpose purpose) {
  const Tensor mean = sum_over_ranks(tensor.to(summed_dtype(tensor.dtype())), purpose) / world_size();
  return tensor.is_floating_point() ? mean.to(tensor.dtype()) : mean;
}

// ---- A whole, and each rank's piece of it ----

// How a tensor's rows are divided among the ranks. `counts` is the same on every rank.
struct Partition {
  Tensor counts;
  SymInt own;
  SymInt total;
  int64_t dim = 0;  // That the rows came from.
};

Partition known_partition(const char* op, IntArrayRef sizes, int64_t dim) {
  WEFT_CHECK(std::ssize(sizes) == world_size(), op, ": there are ", world_size(), " ranks, but the sizes are ", sizes);
  const auto is_size = [](int64_t size) { return size >= 0 && size <= INT_MAX; };
  WEFT_CHECK(std::ranges::all_of(sizes, is_size), op, ": the sizes ", sizes, " must be from 0 to ", INT_MAX);
  const Counts counts(sizes.data(), sizes.size());
  return {.counts = from_bytes(std::as_bytes(counts), {world_size()}, dtype(kInt64).device(kCPU)),
          .own = sizes[rank()],
          .total = total_of(counts),
          .dim = dim};
}

Partition exchanged_partition(const Tensor& rows, int64_t dim) {
  const Collective count{.name = "all_gather",
                         .outputs = {a_count_for_each_rank()},
                         .describe = [dim](InputBuffers in) { return describe_rows(in[0], dim); },
                         .transfer =
                             [](InputBuffers in, OutputBuffers out) {
                               const std::array<int64_t, 1> shape{1};
                               const Source own{shape, kInt64, std::as_bytes(std::span(in[0].sizes.data(), 1))};
                               transfer::gather_rows(own, out[0], std::vector<int64_t>(world_size(), 1));
                             }};
  const Tensor counts = count({rows.detach()})[0];
  return {.counts = counts,
          .own = rows.sym_size(0),
          .total = lazy_size(counts.sum(), world_size() * rows_hint(rows)),
          .dim = dim};
}

Tensor scatter_sum(const Tensor& whole, const Partition& partition);

Tensor gather(const Tensor& rows, const Partition& partition) {
  const auto describe = [dim = partition.dim](InputBuffers in) {
    const Counts counts = in[1].as<int64_t>();
    WEFT_CHECK(in[0].sizes[0] == counts[rank()], "its piece has size ", in[0].sizes[0], ", but the sizes are ",
               list_of(counts));
    transfer::check_countable(in[0], total_of(counts));
    return str(describe_rows(in[0], dim), ", in pieces of ", list_of(counts));
  };
  const Collective collective{
      .name = "all_gather",
      .outputs = {with_rows(rows, partition.total)},
      .describe = describe,
      .transfer = [](InputBuffers in, OutputBuffers out) { transfer::gather_rows(in[0], out[0], in[1].as<int64_t>()); },
      .gradient =
          [partition](TensorList gradients) { return Tensors{scatter_sum(gradients[0], partition), Tensor()}; }};
  return collective({rows, partition.counts})[0];
}

Tensor scatter_sum(const Tensor& whole, const Partition& partition) {
  const auto describe = [dim = partition.dim](InputBuffers in) {
    check_split(in[1].as<int64_t>(), in[0].sizes[0]);
    WEFT_CHECK(std::ssize(in[0].bytes) / elementSize(in[0].dtype) <= INT_MAX, "MPI cannot count more than ", INT_MAX,
               " elements");
    return str(describe_rows(in[0], dim, std::to_string(in[0].sizes[0])), ", in pieces of ",
               list_of(in[1].as<int64_t>()));
  };
  return summed_widely(whole, [&](const Tensor& wide) {
    const Collective collective{
        .name = "reduce_scatter",
        .outputs = {with_rows(wide, partition.own)},
        .describe = describe,
        .transfer = [](InputBuffers in,
                       OutputBuffers out) { transfer::sum_and_scatter_rows(in[0], out[0], in[1].as<int64_t>()); },
        .gradient = [partition](TensorList gradients) { return Tensors{gather(gradients[0], partition), Tensor()}; }};
    return collective({wide, partition.counts})[0];
  });
}

// ---- Pieces for every rank ----

// Validates and exchanges the counts first, so that no rank allocates memory for invalid ones.
Tensor exchange_counts(const Tensor& rows, const Tensor& counts) {
  const auto describe = [](InputBuffers in) {
    check_split(in[0].as<int64_t>(), in[1].as<int64_t>()[0]);
    return std::string();
  };
  const Collective collective{.name = "all_to_all",
                              .outputs = {a_count_for_each_rank()},
                              .describe = describe,
                              .transfer = [](InputBuffers in, OutputBuffers out) {
                                const std::vector<int64_t> ones(world_size(), 1);
                                transfer::exchange_rows(in[0], ones, out[0], ones);
                              }};
  return collective({counts, scalar_tensor(rows.sym_size(0), counts.options())})[0];
}

Tensor exchange(const Tensor& rows, const Tensor& sent, const Tensor& received, const SymInt& total) {
  const auto describe = [](InputBuffers in) {
    transfer::check_countable(in[0], std::max(in[0].sizes[0], total_of(in[2].as<int64_t>())));
    return describe_rows(in[0], 0);
  };
  const auto send = [](InputBuffers in, OutputBuffers out) {
    transfer::exchange_rows(in[0], in[1].as<int64_t>(), out[0], in[2].as<int64_t>());
  };
  const auto send_back = [sent, received, own = rows.sym_size(0)](TensorList gradients) {
    return Tensors{exchange(gradients[0], received, sent, own), Tensor(), Tensor()};
  };
  const Collective collective{.name = "all_to_all",
                              .outputs = {with_rows(rows, total)},
                              .describe = describe,
                              .transfer = send,
                              .gradient = send_back};
  return collective({rows, sent, received})[0];
}

// Returns the previous rank's last border and the next rank's first. The VJP is the same exchange.
Tensors swap_borders(const Tensor& first, const Tensor& last, bool is_periodic, int64_t dim) {
  const auto describe = [=](InputBuffers in) {
    return str(describe_rows(in[0], dim), ", ", in[0].sizes[0], " wide", is_periodic ? " and periodic" : "");
  };
  const auto swap = [=](InputBuffers in, OutputBuffers out) {
    transfer::shift(in[1], out[0], 1, is_periodic);
    transfer::shift(in[0], out[1], -1, is_periodic);
  };
  const Collective collective{
      .name = "halo_exchange",
      .outputs = {spec_of(last), spec_of(first)},
      .describe = describe,
      .transfer = swap,
      .gradient = [=](TensorList gradients) { return swap_borders(gradients[0], gradients[1], is_periodic, dim); }};
  return collective({first, last});
}

}  // namespace

Tensor average_of_gradients(const Tensor& gradients) { return mean_over_ranks(gradients, Purpose::averaging); }

Tensor all_reduce(const Tensor& tensor, Reduce how) {
  switch (how) {
    case Reduce::sum: return summed_widely(tensor, [](const Tensor& wide) { return sum_over_ranks(wide); });
    case Reduce::mean: return mean_over_ranks(tensor, Purpose::transfer);
    case Reduce::min:
    case Reduce::max: break;
  }
  // MPI_MIN and MPI_MAX may drop a NaN, and do not say which rank won, which the gradient needs.
  const Tensor all = all_gather(tensor.unsqueeze(0), std::vector<int64_t>(world_size(), 1), 0);
  return how == Reduce::min ? all.amin(0) : all.amax(0);
}

Tensor broadcast(const Tensor& tensor, int root) {
  WEFT_CHECK(root >= 0 && root < world_size(), "broadcast: there is no rank ", root, " among ", world_size());
  const auto sum_at_root = [root](TensorList gradients) {
    const Tensor sum = all_reduce(gradients[0]);
    // The other ranks' zeros stay in the autograd graph, so that every rank takes part in a higher derivative's
    // collectives.
    return Tensors{rank() == root ? sum : where(scalar_tensor(false, sum.options().dtype(kBool)), sum, 0)};
  };
  const Collective collective{
      .name = "broadcast",
      .outputs = {spec_of(tensor)},
      .describe = [root](InputBuffers in) { return str(describe_whole(in[0]), " from rank ", root); },
      .transfer = [root](InputBuffers in, OutputBuffers out) { transfer::broadcast(in[0], out[0], root); },
      .gradient = sum_at_root};
  return collective({tensor})[0];
}

Tensor all_gather(const Tensor& piece, int64_t dim) {
  dim = existing_dim("all_gather", dim, piece);
  const Tensor rows = piece.movedim(dim, 0);
  return gather(rows, exchanged_partition(rows, dim)).movedim(0, dim).contiguous();
}

Tensor all_gather(const Tensor& piece, IntArrayRef sizes, int64_t dim) {
  dim = existing_dim("all_gather", dim, piece);
  return gather(piece.movedim(dim, 0), known_partition("all_gather", sizes, dim)).movedim(0, dim).contiguous();
}

Tensor reduce_scatter(const Tensor& whole, int64_t dim) {
  return reduce_scatter(whole, even_pieces(whole.size(existing_dim("reduce_scatter", dim, whole))), dim);
}

Tensor reduce_scatter(const Tensor& whole, IntArrayRef sizes, int64_t dim) {
  dim = existing_dim("reduce_scatter", dim, whole);
  return scatter_sum(whole.movedim(dim, 0), known_partition("reduce_scatter", sizes, dim)).movedim(0, dim).contiguous();
}

std::vector<int64_t> even_pieces(int64_t size) {
  WEFT_CHECK(size >= 0, "even_pieces: the size must not be negative, but is ", size);
  std::vector<int64_t> sizes(world_size(), size / world_size());
  for (int64_t larger = 0; larger < size % world_size(); ++larger) ++sizes[larger];
  return sizes;
}

Received all_to_all(const Tensor& rows, const Tensor& counts) {
  existing_dim("all_to_all", 0, rows);
  WEFT_CHECK(counts.dim() == 1 && isIntegralType(counts.dtype(), false) && counts.size(0) == world_size(),
             "all_to_all: the counts must be an integer for each of ", world_size(), " ranks, but they are ",
             dtype_name(counts.dtype()), counts.sizes());
  const Tensor sent = counts.to(kCPU, kInt64).clone();
  const Tensor received = exchange_counts(rows, sent);
  return {.rows = exchange(rows, sent, received, lazy_size(received.sum(), rows_hint(rows))),
          .counts = received.clone().to(counts.device())};
}

Tensor halo_exchange(const Tensor& slab, int64_t dim, int64_t width, Boundary boundary) {
  dim = existing_dim("halo_exchange", dim, slab);
  WEFT_CHECK(width >= 0 && width <= slab.size(dim), "halo_exchange: the width ", width, " does not fit dim ", dim,
             " of a slab of shape ", slab.sizes());
  const auto border = [&](int64_t start) { return slab.narrow(dim, start, width).movedim(dim, 0); };
  const Tensors halos = swap_borders(border(0), border(slab.size(dim) - width), boundary == Boundary::periodic, dim);
  // An end keeps an empty piece, so that its backward pass still takes part.
  const auto halo = [&](size_t side, int end) {
    return halos[side].movedim(0, dim).narrow(dim, 0, boundary == Boundary::nothing && rank() == end ? 0 : width);
  };
  return cat({halo(0, 0), slab, halo(1, world_size() - 1)}, dim);
}

}  // namespace weft::distributed
