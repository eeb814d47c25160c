// How the threads of a grid share a fusion group's loops.
#pragma once

#include "jit/cuda/known_sizes.hpp"
#include "jit/cuda/loop_form.hpp"

namespace weft::jit::cuda {

// Upper bounds on the iterations over a loop's kept and reduced dims. A thread's lanes count as one iteration.
struct Steps {
  int64_t results = 1;
  int64_t terms = 1;
};

class LoopGrid {
 public:
  LoopGrid(const FusionGroupJob& group, const KnownSizes& sizes);

  // The units that a block takes through a chain at a time.
  int64_t block_units() const { return block_units_; }
  // Within one block, if the fusion group is a chain.
  Steps steps_of(const LoopJob& loop) const;
  // For a loop that reduces.
  int64_t threads_per_result(const LoopJob& loop) const;

 private:
  const FusionGroupJob& group_;
  const KnownSizes& sizes_;
  int64_t block_units_ = 1;
};

}  // namespace weft::jit::cuda
