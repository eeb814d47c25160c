// What a loop's CUDA source is specialized on. As on the CPU, that includes no address, size or stride, so similar
// pieces and changing sizes share their code.
#pragma once

#include <vector>

#include "jit/schedule/schedule.hpp"

namespace weft::jit::cuda {

// The kind of stride along each dim. Ports with equal strides share a walk, so their offset is computed once.
using Walk = SmallVector<Step, 4>;

// A loop's words are its rows per unit, then `sizes`, then one for each port, and then a Team's if it reduces.
struct LoopForm {
  std::vector<Walk> walks;
  std::vector<int32_t> walk_of;  // By port. kNone if the port's word is its value, as a scalar's is.
  Shape sizes;                   // The extents, and then each walk's strides where its step is `strided`.
  trace::DimSet reduced_dims = 0;
  int reductions = 0;
  bool has_vectors = false;  // Each thread takes four adjacent elements of the last dim.

  bool is_reduced(int dim) const { return trace::contains(reduced_dims, dim); }
};

// The kernel's reductions must all be over the same dims.
LoopForm form_of(const Kernel& kernel, const std::vector<Buffer>& buffers);

}  // namespace weft::jit::cuda
