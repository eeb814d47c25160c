#include "weft/optim/schedulers.hpp"

#include <iostream>
#include <limits>

#include "weft/serialize/archive.hpp"

namespace weft::optim {

void LRScheduler::step() {
  const std::vector<double> rates = get_lrs();
  std::vector<OptimizerParamGroup>& groups = optimizer_.param_groups();
  WEFT_CHECK(rates.size() == groups.size(), "LRScheduler: there are ", groups.size(), " groups, but ", rates.size(),
             " rates");
  for (size_t i = 0; i < rates.size(); ++i) groups[i].options().set_lr(rates[i]);
  ++step_count_;
}

std::vector<double> LRScheduler::get_current_lrs() const {
  std::vector<double> rates;
  rates.reserve(optimizer_.param_groups().size());
  for (const OptimizerParamGroup& group : optimizer_.param_groups()) rates.push_back(group.options().get_lr());
  return rates;
}

void LRScheduler::save(serialize::OutputArchive& archive) const { archive.write("step_count", IValue(step_count_)); }

void LRScheduler::load(serialize::InputArchive& archive) {
  archive.restore([&] {
    archive.put_back_on_failure(step_count_);
    step_count_ = static_cast<unsigned>(archive.take_integer("step_count").value_or(step_count_));
  });
}

StepLR::StepLR(Optimizer& optimizer, unsigned step_size, double gamma)
    : LRScheduler(optimizer), step_size_(step_size), gamma_(gamma) {
  WEFT_CHECK(step_size > 0, "StepLR: step_size must be positive");
}

std::vector<double> StepLR::get_lrs() {
  std::vector<double> rates = get_current_lrs();
  if (step_count_ == 0 || step_count_ % step_size_ != 0) return rates;
  for (double& rate : rates) rate *= gamma_;
  return rates;
}

ReduceLROnPlateauScheduler::ReduceLROnPlateauScheduler(Optimizer& optimizer, SchedulerMode mode, float factor,
                                                       int patience, double threshold, ThresholdMode threshold_mode,
                                                       int cooldown, std::vector<float> min_lr, double eps,
                                                       bool verbose)
    : optimizer_(optimizer),
      mode_(mode),
      factor_(factor),
      patience_(patience),
      threshold_(threshold),
      threshold_mode_(threshold_mode),
      cooldown_(cooldown),
      least_rates_(std::move(min_lr)),
      eps_(eps),
      is_verbose_(verbose),
      progress_{.best = (mode == min ? 1 : -1) * std::numeric_limits<double>::infinity()} {
  WEFT_CHECK(factor < 1, "ReduceLROnPlateauScheduler: factor must be below 1, but it is ", factor);
  WEFT_CHECK(least_rates_.empty() || least_rates_.size() == optimizer.param_groups().size(),
             "ReduceLROnPlateauScheduler: there are ", optimizer.param_groups().size(), " groups, but min_lr has ",
             least_rates_.size(), " rates");
}

bool ReduceLROnPlateauScheduler::improves(double metric) const {
  const double best = progress_.best;
  if (mode_ == min) return metric < (threshold_mode_ == rel ? best * (1 - threshold_) : best - threshold_);
  return metric > (threshold_mode_ == rel ? best * (1 + threshold_) : best + threshold_);
}

void ReduceLROnPlateauScheduler::step(float metric) {
  ++progress_.calls;
  ++progress_.bad_calls;
  if (improves(metric)) {
    progress_.best = metric;
    progress_.bad_calls = 0;
  }
  if (progress_.cooldown_left > 0) {
    --progress_.cooldown_left;
    progress_.bad_calls = 0;
  }
  if (progress_.bad_calls <= patience_) return;
  cut_rates();
  progress_.cooldown_left = cooldown_;
  progress_.bad_calls = 0;
}

void ReduceLROnPlateauScheduler::cut_rates() {
  for (size_t index = 0; index < optimizer_.param_groups().size(); ++index) {
    OptimizerOptions& options = optimizer_.param_groups()[index].options();
    const double rate =
        std::max<double>(options.get_lr() * factor_, index < least_rates_.size() ? least_rates_[index] : 0);
    if (options.get_lr() - rate <= eps_) continue;
    options.set_lr(rate);
    if (is_verbose_)
      std::cout << str("Epoch ", progress_.calls, ": the learning rate of group ", index, " is now ", rate, '\n');
  }
}

void ReduceLROnPlateauScheduler::save(serialize::OutputArchive& archive) const {
  archive.write("best", IValue(progress_.best));
  archive.write("calls", IValue(progress_.calls));
  archive.write("bad_calls", IValue(progress_.bad_calls));
  archive.write("cooldown_left", IValue(progress_.cooldown_left));
}

void ReduceLROnPlateauScheduler::load(serialize::InputArchive& archive) {
  archive.restore([&] {
    archive.put_back_on_failure(progress_);
    const Tensor best = archive.take("best", IntArrayRef());
    progress_ = {.best = best.defined() ? best.item<double>() : 0,
                 .calls = archive.take_integer("calls").value_or(0),
                 .bad_calls = archive.take_integer("bad_calls").value_or(0),
                 .cooldown_left = archive.take_integer("cooldown_left").value_or(0)};
  });
}

}  // namespace weft::optim
