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

/// Multiplies the rates by `factor` once a metric has gone more than `patience` calls without improving.
class ReduceLROnPlateauScheduler {
 public:
  // NOLINTBEGIN(readability-identifier-naming, *-use-enum-class): libtorch's names.
  enum SchedulerMode : uint8_t { min, max };
  /// Whether `threshold`, the least improvement that counts, is a share of the best metric or an amount.
  enum ThresholdMode : uint8_t { rel, abs };
  // NOLINTEND(readability-identifier-naming, *-use-enum-class)

  /// The optimizer must outlive this. After a cut, `cooldown` calls are not counted. `min_lr` is empty or has a rate
  /// for each group, and a cut of at most `eps` is not made. `verbose` prints each cut.
  ReduceLROnPlateauScheduler(Optimizer& optimizer, SchedulerMode mode = min, float factor = 0.1F, int patience = 10,
                             double threshold = 1e-4, ThresholdMode threshold_mode = rel, int cooldown = 0,
                             std::vector<float> min_lr = {}, double eps = 1e-8, bool verbose = false);
  virtual ~ReduceLROnPlateauScheduler() = default;

  void step(float metric);

  /// The best metric and the counts. The rates are the optimizer's to save.
  void save(serialize::OutputArchive& archive) const;
  void load(serialize::InputArchive& archive);

 private:
  struct Progress {
    double best = 0;
    int64_t calls = 0;
    int64_t bad_calls = 0;
    int64_t cooldown_left = 0;
  };

  bool improves(double metric) const;
  void cut_rates();

  Optimizer& optimizer_;
  SchedulerMode mode_;
  double factor_;
  int patience_;
  double threshold_;
  ThresholdMode threshold_mode_;
  int cooldown_;
  std::vector<float> least_rates_;
  double eps_;
  bool is_verbose_;
  Progress progress_;
};

}  // namespace weft::optim
