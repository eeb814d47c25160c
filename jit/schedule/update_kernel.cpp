#include "jit/schedule/update_kernel.hpp"

#include <algorithm>

#include "jit/schedule/loop_order.hpp"
#include "kernels/memory.hpp"
#include "kernels/routines.hpp"
#include "kernels/threads.hpp"
#include "kernels/tuning.hpp"

namespace weft::jit {

void UpdateKernel::tile(Kernel& kernel) const {
  kernel.extents = part_;
  touch_whole(kernel.operands.front(), part_.size(), trace::numel(base_.shape));
  touch_whole(kernel.operands.back(), part_.size(), trace::numel(base_.shape));
  add_unit_dim(kernel);
}

void UpdateKernel::run(const KernelBlock& block) const {
  run_if_empty(block);
  update(block);
}

void UpdateKernel::run_if_empty(const KernelBlock& block) const {
  const std::byte* const source = block.arrays.front().data;
  std::byte* const result = block.arrays.back().data;
  if (source == result) return;
  constexpr int64_t kChunk = kernels::tuning::kLeastScatteredBytesPerThread;
  const int64_t bytes = trace::numel(trace::values_at(base_.shape, block.symbols)) * elementSize(base_.dtype);
  const int64_t tasks = std::clamp<int64_t>(bytes / kChunk, 1, block.options.threads);
  const int64_t share = kernels::ceil_div(bytes, tasks);
  const auto copy_share = [&](int64_t task, int /*worker*/) {
    std::copy_n(source + (task * share), std::min(share, bytes - (task * share)), result + (task * share));
  };
  kernels::parallel_for(tasks, static_cast<int>(tasks), std::cref(copy_share));
}

void ScatterKernel::update(const KernelBlock& block) const {
  const ShapeRef shape = base().shape;
  Ints strides(shape.size() + 1, 1);
  for (size_t dim = shape.size(); dim-- > 1;) strides[dim] = strides[dim + 1] * value_at(shape[dim], block.symbols);
  strides[0] = 0;
  const int64_t indexed_stride = std::exchange(strides[dim_ + 1], 0);
  const kernels::Scatter scatter{
      .combiner = combiner_,
      .dtype = base().dtype,
      .shape = block.extents,
      .arrays = {block.arrays[1], block.arrays[2], {.data = block.arrays.back().data, .strides = strides}},
      .indexed_stride = indexed_stride,
      .isa = block.options.isa,
      .threads = block.options.threads,
      .journal = block.journal};
  kernels::scatter(scatter);
}

}  // namespace weft::jit
