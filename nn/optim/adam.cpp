#include "weft/optim/adam.hpp"

#include <cmath>

#include "nn/optim/step.hpp"
#include "weft/ops/updates.hpp"

namespace weft::optim {
namespace {

// The step is lr * (m / c1) / (sqrt(v / c2) + eps). Multiplying above and below by sqrt(c2) leaves both bias
// corrections in the two numbers. `step` is a double, or a tensor on a GPU.
template <class Options, class Count>
void update_alike(ArrayRef<AdamTensors> tensors, const Options& options, const AdamFactors& factors,
                  const Count& step) {
  using std::pow;
  using std::sqrt;
  const Count root_correction2 = sqrt(1 - pow(factors.beta2, step));
  adam_update_(tensors, factors, options.lr() * root_correction2 / (1 - pow(factors.beta1, step)),
               options.eps() * root_correction2);
}

// Neighbours that have had as many updates go together.
template <class Options>
void update(const std::vector<Step::Member>& members, const Options& options, AdamFactors factors) {
  std::tie(factors.beta1, factors.beta2) = options.betas();
  const Tensor none;
  std::vector<AdamTensors> alike;
  alike.reserve(members.size());
  for (size_t i = 0; i < members.size(); ++i) {
    const auto& [parameter, own, count, cancelled] = members[i];
    auto& state = static_cast<AdamParamState&>(own);
    alike.push_back({parameter, parameter.grad(), started(state.exp_avg(), parameter),
                     started(state.exp_avg_sq(), parameter),
                     options.amsgrad() ? started(state.max_exp_avg_sq(), parameter) : none});
    if (i + 1 < members.size() && members[i + 1].count == count && members[i + 1].cancelled.is_same(cancelled))
      continue;
    if (cancelled.defined()) {
      update_alike(alike, options, factors, static_cast<double>(count) - cancelled);
    } else {
      update_alike(alike, options, factors, static_cast<double>(count));
    }
    alike.clear();
  }
}

template <class Options>
std::vector<Field> fields_of(Options& options) {
  return {{"lr", &options.lr()},   {"beta1", &std::get<0>(options.betas())},  {"beta2", &std::get<1>(options.betas())},
          {"eps", &options.eps()}, {"weight_decay", &options.weight_decay()}, {"amsgrad", &options.amsgrad()}};
}

template <class Options>
void check_options(const char* name, const Options& options) {
  check_not_negative(name, {{"lr", options.lr()}, {"eps", options.eps()}, {"weight_decay", options.weight_decay()}});
  for (const double beta : {std::get<0>(options.betas()), std::get<1>(options.betas())})
    WEFT_CHECK(beta >= 0 && beta < 1, name, ": betas must be at least 0 and below 1, but one is ", beta);
}

}  // namespace

std::vector<Field> AdamParamState::fields() {
  return {{"step", &step()},
          {"exp_avg", &exp_avg()},
          {"exp_avg_sq", &exp_avg_sq()},
          {"max_exp_avg_sq", &max_exp_avg_sq(), Field::Kind::if_defined}};
}

std::vector<Field> AdamOptions::fields() { return fields_of(*this); }
void AdamOptions::validate() const { check_options("Adam", *this); }

void AdamOptions::inherit(const OptimizerOptions& defaults) {
  const auto& parent = static_cast<const AdamOptions&>(defaults);
  lr_.inherit(parent.lr_);
  betas_.inherit(parent.betas_);
  eps_.inherit(parent.eps_);
  weight_decay_.inherit(parent.weight_decay_);
  amsgrad_.inherit(parent.amsgrad_);
}

std::vector<Field> AdamWOptions::fields() { return fields_of(*this); }
void AdamWOptions::validate() const { check_options("AdamW", *this); }

void AdamWOptions::inherit(const OptimizerOptions& defaults) {
  const auto& parent = static_cast<const AdamWOptions&>(defaults);
  lr_.inherit(parent.lr_);
  betas_.inherit(parent.betas_);
  eps_.inherit(parent.eps_);
  weight_decay_.inherit(parent.weight_decay_);
  amsgrad_.inherit(parent.amsgrad_);
}

Tensor Adam::step(LossClosure closure) {
  return run_step<AdamOptions>(*this, "Adam", closure, [](Step& step, const auto& group, const AdamOptions& options) {
    update(step.advance<AdamParamState>(group), options, {.penalty = options.weight_decay()});
  });
}

Tensor AdamW::step(LossClosure closure) {
  return run_step<AdamWOptions>(
      *this, "AdamW", closure, [](Step& step, const auto& group, const AdamWOptions& options) {
        update(step.advance<AdamParamState>(group), options, {.decay = options.lr() * options.weight_decay()});
      });
}

}  // namespace weft::optim
