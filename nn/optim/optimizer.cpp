#include "weft/optim/optimizer.hpp"

#include <typeinfo>
#include <utility>

#include "nn/clear_gradient.hpp"
#include "nn/optim/step.hpp"

namespace weft::optim {

OptimizerParamGroup::OptimizerParamGroup(const OptimizerParamGroup& other)
    : params_(other.params_), options_(other.has_options() ? other.options_->clone() : nullptr) {}

OptimizerOptions& OptimizerParamGroup::options() {
  return const_cast<OptimizerOptions&>(std::as_const(*this).options());
}

const OptimizerOptions& OptimizerParamGroup::options() const {
  WEFT_CHECK(has_options(), "OptimizerParamGroup: the group has no options");
  return *options_;
}

Optimizer::Optimizer(const std::vector<OptimizerParamGroup>& param_groups, std::unique_ptr<OptimizerOptions> defaults)
    : defaults_(std::move(defaults)) {
  WEFT_CHECK(defaults_ != nullptr, "Optimizer: the default options are null");
  defaults_->validate();
  weft::detail::expect_training();
  for (const OptimizerParamGroup& group : param_groups) add_param_group(group);
}

Optimizer::Optimizer(std::vector<Tensor> parameters, std::unique_ptr<OptimizerOptions> defaults)
    : Optimizer({OptimizerParamGroup(std::move(parameters))}, std::move(defaults)) {}

Optimizer::Optimizer(Optimizer&& other) noexcept = default;
Optimizer& Optimizer::operator=(Optimizer&& other) noexcept = default;
Optimizer::~Optimizer() = default;

void Optimizer::add_param_group(const OptimizerParamGroup& param_group) {
  for (const Tensor& parameter : param_group.params()) {
    WEFT_CHECK(parameter.defined(), "Optimizer: a parameter is undefined");
    WEFT_CHECK(parameter.is_leaf(), "Optimizer: a parameter of shape ", parameter.sizes(),
               " is not a leaf, so it gets no gradient");
    WEFT_CHECK(!state_.contains(state_key(parameter)), "Optimizer: a parameter of shape ", parameter.sizes(),
               " is already in another group");
  }
  OptimizerParamGroup group = param_group;
  if (group.has_options()) {
    OptimizerOptions& options = group.options();
    const OptimizerOptions& inherited = defaults();
    WEFT_CHECK(typeid(options) == typeid(inherited), "Optimizer: a parameter group has another optimizer's options");
    options.inherit(inherited);
    options.validate();
  } else {
    group.set_options(defaults_->clone());
  }
  param_groups_.push_back(std::move(group));
}

Optimizer::State& Optimizer::state() {
  confirm_steps();
  return state_;
}

// Confirming changes no count that the caller could have seen.
const Optimizer::State& Optimizer::state() const { return const_cast<Optimizer&>(*this).state(); }

void Optimizer::zero_grad(bool set_to_none) {
  for (const OptimizerParamGroup& group : param_groups_) {
    for (const Tensor& parameter : group.params()) nn::clear_gradient(parameter, set_to_none);
  }
}

std::unique_ptr<OptimizerParamState> Optimizer::new_state() const {
  fail("load: this optimizer cannot make a parameter's state; override new_state()");
}

std::vector<Tensor> OptimizerParamState::tensors() const {
  const std::unique_ptr<OptimizerParamState> sharing = clone();
  std::vector<Tensor> all;
  for (const Field& field : sharing->fields()) {
    if (const auto* one = std::get_if<Tensor*>(&field.value)) all.push_back(**one);
    if (const auto* list = std::get_if<std::vector<Tensor>*>(&field.value))
      all.insert(all.end(), (*list)->begin(), (*list)->end());
  }
  return all;
}

size_t Optimizer::size() const noexcept {
  size_t count = 0;
  for (const OptimizerParamGroup& group : param_groups_) count += group.params().size();
  return count;
}

void Optimizer::add_parameters(const std::vector<Tensor>& more) {
  parameters().insert(parameters().end(), more.begin(), more.end());
}

}  // namespace weft::optim
