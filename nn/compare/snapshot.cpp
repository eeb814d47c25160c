#include "nn/compare/snapshot.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <typeinfo>
#include <utility>

#include "weft/autograd.hpp"
#include "weft/execution.hpp"
#include "weft/random_state.hpp"

namespace weft::nn {
namespace {

// A step that threw may have left deferred errors, which belong to work that is being undone.
void finish_and_forget_errors() {
  try {
    synchronize();
    end_step();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

bool still_holds(const Tensor& tensor, const Contents& contents) {
  try {
    return contents_of(tensor) == contents;
  } catch (const Error&) {
    return false;
  }
}

// Assigns to the existing object if possible, since the program may hold a reference to it.
template <class Part>
bool assign_in_place(Part& target, const Part& source) {
  return typeid(target) == typeid(source) && target.assign(source);
}

}  // namespace

Snapshot::Snapshot(const std::vector<StepState>& state) {
  undo_.emplace_back([random = get_rng_state()] { set_rng_state(random); });
  // Modules go first, since they have the best names for their parameters.
  for (const bool takes_modules : {true, false}) {
    for (size_t i = 0; i < state.size(); ++i) {
      if (std::holds_alternative<Module*>(state[i].part()) != takes_modules) continue;
      name_ = str("state ", i);
      std::visit([this](const auto& part) { add(part); }, state[i].part());
    }
  }
}

void Snapshot::restore() {
  finish_and_forget_errors();
  const NoGradGuard no_grad;
  for (const std::function<void()>& undo : undo_) undo();
  synchronize();
  end_step();
}

std::vector<NamedContents> Snapshot::current_contents() const {
  std::vector<NamedContents> all;
  for (const Watched& watched : watched_) {
    const Tensor tensor = watched.tensor();
    all.push_back({.name = watched.name, .contents = contents_of(tensor)});
    all.push_back({.name = "the gradient of " + watched.name,
                   .contents = contents_of(tensor.defined() ? tensor.grad() : Tensor())});
  }
  return all;
}

void Snapshot::add(Module* module) {
  for (const auto& parameter : module->named_parameters()) watch(parameter.key(), parameter.value());
  for (const auto& buffer : module->named_buffers()) watch(buffer.key(), buffer.value());
  // Parents come first, so a child's own setting wins.
  module->apply([this](Module& part) {
    undo_.emplace_back([&part, was_training = part.is_training()] {
      if (part.is_training() != was_training) part.train(was_training);
    });
  });
}

void Snapshot::add(optim::Optimizer* optimizer) {
  int64_t count = 0;
  for (const optim::OptimizerParamGroup& group : optimizer->param_groups()) {
    for (const Tensor& parameter : group.params()) watch(str("parameter ", count++, " of ", name_), parameter);
  }
  add_options(*optimizer);
  add_parameter_states(*optimizer);
}

void Snapshot::add(Tensor* variable) {
  undo_.emplace_back([variable, tensor = *variable] { *variable = tensor; });
  watch(name_, *variable, [variable] { return *variable; });
}

void Snapshot::add(std::vector<Tensor>* variable) {
  undo_.emplace_back([variable, tensors = *variable] { *variable = tensors; });
  for (size_t i = 0; i < variable->size(); ++i) {
    watch(str("tensor ", i, " of ", name_), (*variable)[i],
          [variable, i] { return i < variable->size() ? (*variable)[i] : Tensor(); });
  }
}

void Snapshot::add(const std::vector<Tensor>& tensors) {
  for (size_t i = 0; i < tensors.size(); ++i)
    watch(tensors.size() == 1 ? name_ : str("tensor ", i, " of ", name_), tensors[i]);
}

void Snapshot::add(std::span<std::byte> variable) {
  undo_.emplace_back([variable, bytes = std::vector(variable.begin(), variable.end())] {
    std::ranges::copy(bytes, variable.begin());
  });
}

void Snapshot::add_options(optim::Optimizer& optimizer) {
  undo_.emplace_back([&groups = optimizer.param_groups(), saved = optimizer.param_groups()] {
    while (groups.size() > saved.size()) groups.pop_back();
    for (size_t i = 0; i < groups.size(); ++i) {
      if (!assign_in_place(groups[i].options(), saved[i].options())) groups[i].set_options(saved[i].options().clone());
    }
  });
}

void Snapshot::add_parameter_states(optim::Optimizer& optimizer) {
  std::map<void*, std::shared_ptr<const optim::OptimizerParamState>> saved;
  for (const auto& [parameter, state] : optimizer.state()) {
    if (state == nullptr) continue;
    for (const Tensor& tensor : state->tensors()) save_elements(tensor);
    saved.emplace(parameter, state->clone());
  }
  undo_.emplace_back([&optimizer, saved = std::move(saved)] {
    optim::Optimizer::State& states = optimizer.state();
    std::erase_if(states, [&](const auto& entry) { return !saved.contains(entry.first); });
    for (const auto& [parameter, old] : saved) {
      std::unique_ptr<optim::OptimizerParamState>& state = states[parameter];
      if (state == nullptr || !assign_in_place(*state, *old)) state = old->clone();
    }
  });
}

void Snapshot::watch(const std::string& name, const Tensor& tensor, std::function<Tensor()> current) {
  const bool is_new = tensor.defined() && seen_.insert(tensor.impl().get()).second;
  if (is_new || current)
    watched_.push_back({.name = name, .tensor = current ? std::move(current) : [tensor] { return tensor; }});
  if (!is_new) return;
  save_elements(tensor);
  save_elements(tensor.grad());
  undo_.emplace_back([tensor, gradient = tensor.grad(), required_grad = tensor.requires_grad()] {
    if (tensor.is_leaf()) tensor.requires_grad_(required_grad);
    tensor.mutable_grad() = gradient;
  });
}

void Snapshot::save_elements(const Tensor& tensor) {
  if (!tensor.defined()) return;
  // The alias keeps the storage, which set_data() would take from the tensor itself.
  undo_.emplace_back([tensor, alias = tensor.detach(), contents = contents_of(tensor)] {
    if (!still_holds(alias, contents)) alias.copy_(to_tensor(contents));
    if (tensor.is_leaf() && !still_holds(tensor, contents)) tensor.set_data(alias);
  });
}

}  // namespace weft::nn
