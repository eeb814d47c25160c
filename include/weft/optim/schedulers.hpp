// Learning-rate schedules. A rate is an argument of a plan, so changing it compiles nothing.
#pragma once

#include "weft/optim/optimizer.hpp"

namespace weft::optim {

class LRScheduler {
 public:
  /// The optimizer must outlive this.
  LRScheduler(Optimizer& optimizer) : optimizer_(optimizer) {}
  virtual ~LRScheduler() = default;

  /// Sets each group's rate from `get_lrs()`, and then counts the step.
  void step();

  /// The count of steps. The rates are the optimizer's to save.
  virtual void save(serialize::OutputArchive& archive) const;
  virtual void load(serialize::InputArchive& archive);

 protected:
  /// One for each group.
  virtual std::vector<double> get_lrs() = 0;
  std::vector<double> get_current_lrs() const;

  unsigned step_count_ = 0;

 private:
  Optimizer& optimizer_;
};

/// Multiplies the rates by `gamma` at each call of `step()` that comes after a multiple of `step_size` others.
/// That is libtorch's rule, and is one call later than Python's.
class StepLR : public LRScheduler {
 public:
  StepLR(Optimizer& optimizer, unsigned step_size, double gamma = 0.1);

 private:
  std::vector<double> get_lrs() override;

  unsigned step_size_;
  double gamma_;
};

}  // namespace weft::optim
