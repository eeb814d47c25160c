#include "weft/optim/schedulers.hpp"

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

}  // namespace weft::optim
