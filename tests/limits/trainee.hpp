// A small model with its optimizer and data, whose step has products, joins, a check, a selection and writes in place.
#pragma once

#include <weft/weft.hpp>

#include "tests/support/random.hpp"
#include "tests/support/values.hpp"

namespace weft::limits {

class Trainee {
 public:
  static constexpr int64_t kRows = 256;

  // With `selects`, the loss is over the rows that a mask picks, so sizes depend on values.
  explicit Trainee(bool selects = false) : selects_(selects) {}

  float step(int64_t rows = kRows) {
    optimizer_.zero_grad();
    const std::vector<Tensor> halves = (images_.narrow(0, 0, rows).mm(parameters_[0]) + parameters_[1]).chunk(2, 1);
    const Tensor logits = cat({halves[0].tanh() * halves[1].sigmoid(), halves[1]}, 1).mm(parameters_[2]);
    const Tensor labels = labels_.narrow(0, 0, rows);
    const Tensor losses = -logits.log_softmax(1).gather(1, labels.unsqueeze(1)).squeeze(1);
    const Tensor loss = (selects_ ? losses.masked_select(labels > 2) : losses).sum() / rows;
    loss.backward();
    optimizer_.step();
    return loss.item<float>();
  }

  // The parameters, and then the data.
  std::vector<support::Values> state() const {
    return {support::read(parameters_[0]), support::read(parameters_[1]), support::read(parameters_[2]),
            support::read(images_), support::read(labels_)};
  }

  // Goes back to where a new one starts, but keeps its tensors.
  void start_again() {
    const NoGradGuard no_grad;
    const Trainee fresh;
    for (size_t i = 0; i < parameters_.size(); ++i) parameters_[i].copy_(fresh.parameters_[i]);
    optimizer_.state().clear();
  }

 private:
  Tensor drawn(const support::Sizes& shape, ScalarType dtype, double low, double high) {
    support::Values values{.dtype = dtype, .sizes = shape, .elements = std::vector<double>(support::count_of(shape))};
    for (double& element : values.elements) element = random_.uniform(low, high);
    return to_tensor(values);
  }
  Tensor parameter(const support::Sizes& shape) { return drawn(shape, kFloat32, -0.2, 0.2).requires_grad_(); }

  bool selects_;
  support::Random random_{1};
  Tensor images_ = drawn({kRows, 24}, kFloat32, -1, 1);
  Tensor labels_ = drawn({kRows}, kInt64, 0, 10);
  std::vector<Tensor> parameters_{parameter({24, 64}), parameter({64}), parameter({64, 10})};
  // A large eps keeps the rounding of small gradients from deciding a step.
  optim::Adam optimizer_{parameters_, optim::AdamOptions(0.01).eps(1e-3)};
};

inline bool are_alike(const support::Values& actual, const support::Values& expected) {
  return !support::difference(actual, expected, {.absolute = 1e-5});
}

}  // namespace weft::limits
