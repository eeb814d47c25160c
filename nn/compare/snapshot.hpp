// A saved copy of everything that a step may change, so that compare() can undo its steps.
#pragma once

#include <functional>
#include <string>
#include <unordered_set>
#include <vector>

#include "nn/compare/contents.hpp"
#include "weft/compare.hpp"

namespace weft::nn {

class Snapshot {
 public:
  // Takes in the random stream too. Changes nothing.
  explicit Snapshot(const std::vector<StepState>& state);

  // May be called many times. Leaves no work pending, and forgets any deferred error that has not been reported.
  void restore();

  // What the listed tensors, parameters and buffers hold now, and their gradients.
  std::vector<NamedContents> current_contents() const;

 private:
  struct Watched {
    std::string name;
    std::function<Tensor()> tensor;
  };

  void add(Module* module);
  void add(optim::Optimizer* optimizer);
  void add(Tensor* variable);
  void add(std::vector<Tensor>* variable);
  void add(const std::vector<Tensor>& tensors);
  void add(std::span<std::byte> variable);

  void add_options(optim::Optimizer& optimizer);
  void add_parameter_states(optim::Optimizer& optimizer);
  // `current` returns the tensor that the variable holds later, in case the step assigns another to it.
  void watch(const std::string& name, const Tensor& tensor, std::function<Tensor()> current = nullptr);
  void save_elements(const Tensor& tensor);

  std::string name_;  // Of the part that is being added.
  std::unordered_set<const void*> seen_;
  std::vector<Watched> watched_;
  std::vector<std::function<void()>> undo_;
};

}  // namespace weft::nn
