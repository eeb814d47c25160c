#include "runtime/tensor/seeds.hpp"

#include "runtime/evaluation/deferred_errors.hpp"
#include "runtime/tensor/agreement.hpp"
#include "runtime/tensor/devices.hpp"
#include "runtime/tensor/memory_access.hpp"

namespace weft::runtime {

std::vector<ad::Seed> make_seeds(const char* op, const std::vector<Tensor>& outputs,
                                 const std::vector<Tensor>& gradients, bool create_graph) {
  WEFT_CHECK(gradients.empty() || gradients.size() == outputs.size(), op, ": got ", gradients.size(), " gradients for ",
             outputs.size(), " tensors");
  const trace::ProvenanceScope scope(trace::backward_of(trace::current_provenance().site));
  std::vector<ad::Seed> seeds;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& output = outputs[i];
    const trace::DeviceId device = device_of(output);
    ad::Seed seed{.grad_node = output.impl()->grad_node(), .gradient = {}};
    WEFT_CHECK(seed.grad_node, op, ": tensor ", i, " does not require grad, and has no grad_fn");
    if (gradients.empty() || !gradients[i].defined()) {
      const trace::Size count = trace::numel(shape_of(output));
      WEFT_CHECK(may_equal(count, 1), op, ": a tensor of shape ", output.sizes(), " needs an explicit gradient");
      WEFT_CHECK(!output.is_complex(), op, ": a complex tensor needs an explicit gradient");
      const Variable check = check_equal(op, "a tensor of {1} elements needs an explicit gradient", count, 1);
      const Variable one = ad::constant(output.dtype() == kFloat64 ? kFloat64 : kFloat32, 1);
      seed.gradient = expand(under(check, one), shape_of(output));
    } else {
      WEFT_CHECK(may_equal(shape_of(gradients[i]), shape_of(output)), op, ": gradient ", i, " has shape ",
                 gradients[i].sizes(), ", but its tensor has ", output.sizes());
      WEFT_CHECK(gradients[i].is_complex() == output.is_complex(), op, ": gradient ", i, " is ",
                 dtype_name(gradients[i].dtype()), ", but its tensor is ", dtype_name(output.dtype()));
      const Variable given = as_operand(op, device, gradients[i].impl()->read(create_graph));
      seed.gradient = with_shape(op, given, shape_of(output));
    }
    seed.gradient = cast(seed.gradient, output.dtype());
    seed.gradient.value = trace::placed(std::move(seed.gradient.value), device);
    // The gradients of a poisoned output are poisoned too, even if no VJP reads a poisoned value.
    const trace::Value value =
        output.impl()->has_known_layout() ? storage_value(*output.impl()) : output.impl()->read(false).value;
    if (value && (value.node().status || value.node().cancellable_in_step == step_number())) {
      seed.gradient.value = trace::unshared(std::move(seed.gradient.value));
      inherit_errors(seed.gradient.value.node(), value.node());
    }
    seeds.push_back(std::move(seed));
  }
  return seeds;
}

}  // namespace weft::runtime
