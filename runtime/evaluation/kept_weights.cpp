#include "runtime/evaluation/kept_weights.hpp"

#include <algorithm>
#include <functional>

#include "jit/memory_budget.hpp"
#include "kernels/memory.hpp"
#include "runtime/evaluation/evaluate.hpp"

namespace weft::runtime {
namespace {

// Null unless the input is a lasting one.
std::shared_ptr<jit::PackedForms> packed_forms_of(const trace::Capture& capture, int32_t input) {
  using Input = trace::Capture::LastingInput;
  const auto lasting = std::ranges::lower_bound(capture.lasting_inputs, input, std::greater(), &Input::position);
  if (lasting == capture.lasting_inputs.end() || lasting->position != input) return nullptr;
  const auto lock = lock_nodes();
  std::unique_ptr<trace::SideRecord>& side = lasting->value.node().side;
  if (!side) side = std::make_unique<trace::SideRecord>();
  if (!side->packed_forms) side->packed_forms = std::make_shared<jit::PackedForms>();
  return std::static_pointer_cast<jit::PackedForms>(side->packed_forms);
}

}  // namespace

std::vector<trace::Data> kept_weights(const jit::Plan& plan, const trace::Capture& capture) {
  // Under a budget, memory matters more than time.
  if (plan.weights.empty() || capture.lasting_inputs.empty() || jit::memory_budget != 0) return {};
  std::vector<trace::Data> packed;
  packed.reserve(plan.weights.size());
  try {
    for (const jit::Weight& weight : plan.weights) {
      const std::shared_ptr<jit::PackedForms> forms = packed_forms_of(capture, weight.input);
      packed.push_back(forms ? forms->read(weight.packing_at(capture.scalars), capture.inputs[weight.input].get(),
                                           plan.options.threads)
                             : nullptr);
    }
  } catch (const kernels::OutOfMemory&) {
    packed.resize(plan.weights.size());
  }
  return packed;
}

}  // namespace weft::runtime
