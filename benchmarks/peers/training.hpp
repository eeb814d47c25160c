// The step that is timed: forward, backward, Adam, and a read of the loss.
#pragma once

#include "benchmarks/peers/problem.hpp"

namespace peers {

enum class Habit : uint8_t {
  none,
  reads_early,  // The loss is read before backward().
  keeps_names,  // Every named activation stays alive until the step has ended.
};

class Training {
 public:
  explicit Training(const std::string& description, Habit habit = Habit::none)
      : problem_(description),
        loss_on_(make_model(problem_)),
        optimizer_(problem_.parameters(), torch::optim::AdamOptions(1e-3)),
        habit_(habit) {
    problem_.keep_named_tensors(habit == Habit::keeps_names);
  }

  // Returns the loss.
  float step() {
    optimizer_.zero_grad();
    const Tensor loss = loss_on_(steps_++ % kBatches);
    if (habit_ == Habit::reads_early) loss.item<float>();
    if (loss.requires_grad()) {
      loss.backward();
      optimizer_.step();
    }
    const auto value = loss.item<float>();
    problem_.drop_named_tensors();
    return value;
  }

 private:
  Problem problem_;
  Loss loss_on_;
  torch::optim::Adam optimizer_;
  Habit habit_;
  int steps_ = 0;
};

}  // namespace peers
