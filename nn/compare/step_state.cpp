// The constructors of `StepState`. In the header, they would slow the compilation of every program.
#include "weft/compare.hpp"

namespace weft {

StepState::StepState(nn::Module& module) : part_(&module) {}

StepState::StepState(optim::Optimizer& optimizer) : part_(&optimizer) {}

StepState::StepState(Tensor& tensor) : part_(&tensor) {}

StepState::StepState(std::vector<Tensor>& tensors) : part_(&tensors) {}

StepState::StepState(const Tensor& tensor) : part_(std::vector{tensor}) {}

StepState::StepState(const std::vector<Tensor>& tensors) : part_(tensors) {}

}  // namespace weft
