#include "jit/cuda/loop_form.hpp"

#include <algorithm>

#include "jit/cuda/device_code.hpp"
#include "jit/schedule/split_reductions.hpp"
#include "jit/tuning/cuda.hpp"

namespace weft::jit::cuda {
namespace {

Step step_of(const Size& stride) {
  if (is_number(stride, 0)) return Step::none;
  return is_number(stride, 1) ? Step::unit : Step::strided;
}

bool is_passed_by_value(const Operand& operand, const std::vector<Buffer>& buffers) {
  if (operand.buffer == kNone) return false;
  const BufferKind kind = buffers[operand.buffer].kind;
  return kind == BufferKind::scalars || kind == BufferKind::size;
}

bool suits_vectors(const Kernel& kernel, const LoopForm& form) {
  const int last = trace::rank(kernel.extents) - 1;
  const int64_t row = planning_size(kernel.extents[last]);
  if (kernel.body.size() > tuning::kLongestVectorBody || (row < tuning::kShortestRaggedRow && row % kLanes != 0))
    return false;
  if (form.reductions > 0 && !form.is_reduced(last)) return false;
  const auto ports_with = [&](Step step) {
    return std::ranges::count_if(form.walk_of, [&](int32_t id) { return id != kNone && form.walks[id][last] == step; });
  };
  return ports_with(Step::strided) == 0 && ports_with(Step::unit) > 0 &&
         ports_with(Step::unit) <= tuning::kMostVectorPorts;
}

}  // namespace

LoopForm form_of(const Kernel& kernel, const std::vector<Buffer>& buffers) {
  LoopForm form{.walks = {}, .walk_of = {}, .sizes = kernel.extents};
  std::vector<const Shape*> strides_of_walks;
  for (const Operand& operand : kernel.operands) {
    if (operand.role == Role::reduce) {
      form.reduced_dims = reduced_dims(operand);
      ++form.reductions;
    }
    if (is_passed_by_value(operand, buffers)) {
      form.walk_of.push_back(kNone);
      continue;
    }
    const Shape& strides = operand.access.strides;
    const auto known = std::ranges::find_if(strides_of_walks, [&](const Shape* other) { return *other == strides; });
    form.walk_of.push_back(static_cast<int32_t>(known - strides_of_walks.begin()));
    if (known != strides_of_walks.end()) continue;
    strides_of_walks.push_back(&strides);
    Walk& walk = form.walks.emplace_back();
    for (const Size& stride : strides) {
      walk.push_back(step_of(stride));
      if (walk.back() == Step::strided) form.sizes.push_back(stride);
    }
  }
  form.has_vectors = suits_vectors(kernel, form);
  return form;
}

}  // namespace weft::jit::cuda
