// Activation checkpointing.
#pragma once

#include <cstdint>
#include <functional>
#include <tuple>
#include <vector>

#include "weft/autograd.hpp"

namespace weft::autograd {

namespace detail {

// The work that this thread records from its construction until finish().
class CheckpointedRegion {
 public:
  CheckpointedRegion();

  // Replaces each output that requires grad by a copy, whose gradient starts the recomputation.
  void finish(const std::vector<Tensor*>& outputs) const;

 private:
  uint32_t first_node_;
  uint32_t first_grad_node_;
};

inline void list_outputs(Tensor& output, std::vector<Tensor*>& list) { list.push_back(&output); }
inline void list_outputs(std::vector<Tensor>& outputs, std::vector<Tensor*>& list) {
  for (Tensor& output : outputs) list.push_back(&output);
}
template <class... Parts>
void list_outputs(std::tuple<Parts...>& outputs, std::vector<Tensor*>& list) {
  std::apply([&](Parts&... part) { (list_outputs(part, list), ...); }, outputs);
}

}  // namespace detail

/// Returns `function(inputs...)`, but keeps none of its intermediate values for the backward pass, which computes them
/// again. `function` returns a tensor, or a vector or tuple of them. It may use any other tensors, such as parameters.
///
/// It is called only once. What runs again is the work that it recorded, so dropout draws the same mask, and a batch
/// norm updates its running statistics once.
///
///     for (auto& block : blocks) x = weft::autograd::checkpoint(block, x);
template <class Function, class... Inputs>
auto checkpoint(Function&& function, Inputs&&... inputs) {
  const detail::CheckpointedRegion region;
  auto outputs = std::invoke(std::forward<Function>(function), std::forward<Inputs>(inputs)...);
  std::vector<Tensor*> list;
  detail::list_outputs(outputs, list);
  region.finish(list);
  return outputs;
}

}  // namespace weft::autograd
