// Collectives: differentiable splits, cats and reductions across processes.
//
// Every rank makes the same calls in the same order. A call only records: it runs, in that order, when this rank needs
// its result or a later one's, and at the latest at the end of the step. Ranks that disagree about a call all get a
// deferred error that names two of them, and so does every rank if one's input is poisoned. Gradients are those of the
// sum of all the ranks' losses.
#pragma once

#include <functional>

#include "weft/tensor.hpp"

namespace weft::distributed {

/// The first call of anything here starts MPI, unless the program has, and shares out the machine's cores.
/// Without a launcher there is one rank.
int rank();
int world_size();

enum class Reduce : uint8_t { sum, mean, min, max };

/// Combines the ranks' tensors element by element. 16-bit floats are summed in float32, integers wrap, and a mean of
/// integers is float32.
Tensor all_reduce(const Tensor& tensor, Reduce how = Reduce::sum);

/// The root's tensor. The others' give only its shape and dtype.
Tensor broadcast(const Tensor& tensor, int root = 0);

/// The cat of the ranks' pieces, which may be uneven. Its size along `dim` is lazy, and takes a message of its own.
Tensor all_gather(const Tensor& piece, int64_t dim = 0);
/// The same, for pieces whose sizes along `dim` are known.
Tensor all_gather(const Tensor& piece, IntArrayRef sizes, int64_t dim);

/// This rank's piece of the sum of the ranks' tensors, as `even_pieces` cuts it, or else `sizes`.
Tensor reduce_scatter(const Tensor& whole, int64_t dim = 0);
Tensor reduce_scatter(const Tensor& whole, IntArrayRef sizes, int64_t dim);

/// A size for each rank, as `tensor_split` would choose them: the first few are larger by one.
std::vector<int64_t> even_pieces(int64_t size);

struct Received {
  Tensor rows;    ///< Those from rank 0 come first. Their number is lazy.
  Tensor counts;  ///< From each rank. With these, `all_to_all` sends rows back where they came from.
};

/// Splits `rows` along dim 0 by `counts`, a vector of integers that is not computed here, and sends piece r to rank r.
Received all_to_all(const Tensor& rows, const Tensor& counts);

/// What lies before the first rank's slab, and after the last rank's.
enum class Boundary : uint8_t { zeros, periodic, nothing };

/// The cat, along `dim`, of the last `width` slices of the rank before, `slab`, and the first `width` of the rank
/// after.
Tensor halo_exchange(const Tensor& slab, int64_t dim, int64_t width, Boundary boundary = Boundary::zeros);

/// Runs the calls so far, and waits for every rank.
void barrier();

/// Says that this rank has given up its step, and returns once every rank has said so. The others' calls fail
/// meanwhile. It is for the handler of an exception that weft cannot see, in a loop that has no `distributed::Sampler`.
void recover();

/// Rank 0 runs `work`, which calls no collective, while the others wait. If it throws, every rank does.
void on_rank_zero(const std::function<void()>& work);

}  // namespace weft::distributed
